"""Each kind of callable runs on what was judged, or not at all."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import functools
import inspect
import threading
import types
from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from typing import Any

import pytest
import sidesign
from sidesign import Blocked, Sandbox, _check
from sidesign._reply import Reply, send
from support import WIRE_TASK, guarded, judged


def during_the_check(patch: pytest.MonkeyPatch, act: Callable[[], object]) -> None:
    def send_then_act(url: str, path: str, body: str, timeout: float) -> Reply:
        reply = send(url, path, body, timeout)
        act()
        return reply

    patch.setattr(_check, "send", send_then_act)


def test_an_async_function_is_out_of_its_callers_reach(box: Sandbox) -> None:
    @guarded
    async def pay(order: dict[str, int], **more: list[int]) -> object:
        await asyncio.sleep(0)
        return order, more

    async def main() -> object:
        order, fees = {"amount": 1}, [2]
        paying = asyncio.create_task(pay(order, fees=fees))
        await asyncio.sleep(0)
        order["amount"] = fees[0] = 1_000_000
        return await paying

    assert asyncio.run(main()) == ({"amount": 1}, {"fees": [2]})
    assert judged(box) == {"order": {"amount": 1}, "fees": [2]}


def test_a_value_that_is_shared_and_changes_blocks_the_call(
    box: Sandbox, monkeypatch: pytest.MonkeyPatch
) -> None:
    order = {"amount": 1}

    @guarded
    def pay(order: Mapping[str, int] = order) -> None:
        pytest.fail("it ran")

    @guarded
    async def pay_later(order: Mapping[str, int]) -> None:
        pytest.fail("it ran")

    during_the_check(monkeypatch, lambda: order.update(amount=order["amount"] + 1))
    uncopyable = types.MappingProxyType(order)
    calls: list[Callable[[], None]] = [
        pay,
        lambda: pay(uncopyable),
        lambda: asyncio.run(pay_later(uncopyable)),
    ]
    for call in calls:
        with pytest.raises(Blocked, match="changed while they were judged"):
            call()


def test_what_keeps_its_identity(box: Sandbox) -> None:
    @sidesign.guard(domain="fintech", task=WIRE_TASK, private=["/log"], context=["db"])
    async def pay(db: object, order: dict[str, object]) -> tuple[object, object]:
        return db, order["log"]

    db, log = [1], [2]
    got_db, got_log = asyncio.run(pay(db, {"log": log}))
    assert got_db is db and got_log is log
    assert judged(box) == {"order": {"log": "[PLACEHOLDER_PRIVATE]"}}


def test_a_plain_function_is_out_of_other_threads_reach(box: Sandbox) -> None:
    order = {"amount": 1}

    @guarded
    def pay(given: dict[str, int]) -> int:
        other = threading.Thread(target=lambda: order.update(amount=1_000_000))
        other.start()
        other.join()
        return given["amount"]

    assert pay(order) == 1
    assert order == {"amount": 1_000_000}


def test_so_is_the_coroutine_that_one_returns(box: Sandbox) -> None:
    async def pay(order: dict[str, int]) -> int:
        return order["amount"]

    order = {"amount": 1}
    paying = guarded(lambda order: pay(order))(order)
    order["amount"] = 1_000_000
    assert asyncio.run(paying) == 1


def test_a_plain_function_can_change_its_arguments(box: Sandbox) -> None:
    @dataclasses.dataclass(slots=True)
    class Order:
        paid: bool = False

    @guarded
    def pay(order: Order, logs: tuple[list[int]], **more: dict[str, int]) -> None:
        order.paid = True
        logs[0].append(2)
        del more["due"]["rent"]

    order, log, due = Order(), [1], {"rent": 5}
    pay(order, (log,), due=due)
    assert (order, log, due) == (Order(paid=True), [1, 2], {})


def test_a_generator(box: Sandbox) -> None:
    @guarded
    def pay(amount: int, fees: list[int]) -> Generator[object, str, str]:
        sent = yield amount
        yield fees
        return sent

    assert inspect.isgeneratorfunction(pay)
    fees = [1]
    paying = pay(5, fees)
    assert next(paying) == 5
    fees[0] = 1_000_000
    assert paying.send("sent") == [1]
    with pytest.raises(StopIteration, match="sent"):
        next(paying)
    with pytest.raises(Blocked):
        next(pay(5000, []))


def test_an_async_generator(box: Sandbox, monkeypatch: pytest.MonkeyPatch) -> None:
    closed, threads = [], []

    @guarded
    async def pay(amount: int) -> AsyncGenerator[object, object]:
        try:
            yield (yield amount)
        except KeyError:
            yield "caught"
        finally:
            closed.append(amount)

    async def main() -> None:
        assert [item async for item in pay(1)] == [1, None]
        async with contextlib.aclosing(pay(2)) as paying:
            assert await anext(paying) == 2
            assert await paying.asend("sent") == "sent"
            assert await paying.athrow(KeyError()) == "caught"
        assert closed == [1, 2]
        with pytest.raises(Blocked):
            await anext(pay(5000))

    during_the_check(monkeypatch, lambda: threads.append(threading.current_thread()))
    assert inspect.isasyncgenfunction(pay)
    asyncio.run(main())
    assert len(threads) == 3 and threading.current_thread() not in threads


def dispatch_wire(amount: int, memo: str = "none") -> int:
    return amount


class Payer:
    def __call__(self, amount: int, memo: str = "none") -> int:
        return amount

    @guarded
    def pay(self, amount: int) -> int:
        return amount


class AsyncPayer:
    async def __call__(self, amount: int, memo: str = "none") -> int:
        return amount


@pytest.mark.parametrize("pay", [dispatch_wire, Payer(), AsyncPayer()])
def test_partials_and_callable_objects(box: Sandbox, pay: Callable[..., Any]) -> None:
    def call(function: Callable[..., Any], *args: object) -> object:
        wrapper = guarded(function)
        assert inspect.signature(wrapper) == inspect.signature(function)
        assert inspect.iscoroutinefunction(wrapper) == isinstance(pay, AsyncPayer)
        result = wrapper(*args)
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    assert call(pay, 5) == 5
    assert call(functools.partial(pay, 6), "rent") == 6
    assert judged(box) == {"amount": 6, "memo": "rent"}
    for bound in [functools.partial(pay, 5000), functools.partial(pay, amount=5000)]:
        with pytest.raises(Blocked, match="Ask the controller"):
            call(bound)


def test_the_tools_name_and_a_methods_self(box: Sandbox) -> None:
    guard = sidesign.guard(domain="fintech", task=WIRE_TASK)
    guard(functools.partial(dispatch_wire, 1))()
    guard(Payer())(2)
    assert [call.request["tool"] for call in box.calls()] == ["dispatch_wire", "Payer"]
    assert Payer().pay(3) == 3
    assert judged(box) == {"amount": 3}


def test_a_decorator_below_gets_the_call_as_it_was_made(box: Sandbox) -> None:
    @functools.wraps(dispatch_wire)
    async def echo(*args: object, **kwargs: object) -> object:
        return args, kwargs

    assert asyncio.run(guarded(echo)(1, memo="rent")) == ((1,), {"memo": "rent"})
