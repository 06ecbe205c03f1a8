"""The guard from the installed wheel."""

from __future__ import annotations

import asyncio
import dataclasses
import decimal
import inspect
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pydantic
import pytest
import sidesign
from langchain_core.tools import tool
from support import VERSION_LINE, guarded, judged, run
from support import WIRE_TASK as TASK


def check(url: str | None = None, **arguments: object) -> sidesign.Decision:
    return sidesign.check(
        domain="fintech", tool="dispatch_wire", task=TASK, arguments=arguments, url=url
    )


def test_a_langchain_tool_keeps_its_schema_and_is_stopped(
    box: sidesign.Sandbox,
) -> None:
    paid = []

    @tool
    @guarded
    def pay(amount: int, memo: str = "none") -> str:
        """Pay an invoice."""
        paid.append(amount)
        return "paid"

    @tool
    @guarded
    async def pay_later(amount: int) -> str:
        """Pay an invoice, asynchronously."""
        paid.append(amount)
        return "paid"

    assert (pay.name, pay.description) == ("pay", "Pay an invoice.")
    assert [pay.args[name]["type"] for name in pay.args] == ["integer", "string"]
    assert pay.invoke({"amount": 5}) == "paid"
    assert judged(box) == {"amount": 5, "memo": "none"}
    assert asyncio.run(pay_later.ainvoke({"amount": 6})) == "paid"
    with pytest.raises(sidesign.Blocked, match="Ask the controller"):
        pay.invoke({"amount": 5000})
    with pytest.raises(sidesign.Blocked):
        asyncio.run(pay_later.ainvoke({"amount": 5000}))
    assert paid == [5, 6]


def test_only_an_allow_is_true(box: sidesign.Sandbox) -> None:
    assert check(amount=1).receipt_id
    assert check(amount=1)
    block = check(amount=5000)
    assert (bool(block), block.directive) == (False, "Ask the controller")
    for url in ["http://ann:secret@127.0.0.1:1", box.aigent_url]:
        nobody = check(url, amount=1)
        assert (bool(nobody), nobody.decision) == (False, "unavailable")
        assert "secret" not in nobody.message
    later = sidesign.acheck(domain="fintech", tool="t", task=TASK, arguments={})
    assert asyncio.run(later).allowed


def test_a_mistake_is_an_error(box: sidesign.Sandbox) -> None:
    with pytest.raises(sidesign.Error, match="at least 3 words"):
        sidesign.check(domain="fintech", tool="pay", task="Pay", arguments={})
    with pytest.raises(sidesign.Error, match="sidesign's"):
        check("https://mom.achromat.ai/", amount=1)
    with pytest.raises(sidesign.Error, match="/payee, and not '/paye'"):
        sidesign.guard(domain="fintech", task=TASK, private=["/paye"])(lambda payee: 0)
    assert box.calls() == []


def test_achromat_sees_the_whole_of_each_value(box: sidesign.Sandbox) -> None:
    @dataclasses.dataclass
    class Line:
        price: decimal.Decimal

    @sidesign.guard(domain="fintech", task=TASK, private=["/context"])
    def order(context: object, *lines: object, **more: object) -> object:
        return context

    context = object()
    assert order(context, Line(decimal.Decimal("1.50")), file=Path("a")) is context
    assert judged(box) == {
        "context": "[PLACEHOLDER_PRIVATE]",
        "lines": [{"price": 1.5}],
        "file": "a",
    }
    assert list(inspect.signature(order).parameters) == ["context", "lines", "more"]
    for opaque in [object(), iter([1]), float("nan")]:
        with pytest.raises(sidesign.Blocked) as blocked:
            order(context, opaque)
        assert blocked.value.decision.code == "UNCHECKABLE"


def test_async_with() -> None:
    async def main() -> str:
        async with sidesign.sandbox() as box:
            assert check(box.url, amount=1)
        return box.url

    assert check(asyncio.run(main()), amount=1).decision == "unavailable"


def test_the_module_runs_the_program() -> None:
    assert run(sys.executable, "-m", "sidesign", "version") == VERSION_LINE


def test_a_program_that_cannot_be_run(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("sidesign._process.program", lambda: os.devnull)
    with pytest.raises(sidesign.Error, match="cannot run"), sidesign.sandbox():
        pass


def test_nothing_that_the_function_gets_is_kept_from_the_check(
    box: sidesign.Sandbox,
) -> None:
    class Order(pydantic.BaseModel):
        amount: int = pydantic.Field(exclude=True)
        site: pydantic.HttpUrl

    @sidesign.guard(domain="fintech", task=TASK, private=["/more"])
    def place(cls: str, order: Order, **more: object) -> None: ...

    place("first", Order(amount=7, site=pydantic.HttpUrl("https://a.test/")), who="Ann")
    assert judged(box) == {
        "cls": "first",
        "order": {"amount": 7, "site": "https://a.test/"},
        "more": "[PLACEHOLDER_PRIVATE]",
    }
    assert check(memo="x" * (1 << 20)).code == "UNCHECKABLE"


def test_guarded_calls_go_to_the_open_sandbox(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("ACHROMAT_BASE_URL", "http://127.0.0.1:1")

    @guarded
    def pay(amount: int) -> int:
        return amount

    with sidesign.sandbox() as outer:
        assert pay(1) == 1
        with sidesign.sandbox() as inner, ThreadPoolExecutor() as threads:
            assert threads.submit(pay, 2).result() == 2
            assert check(outer.url, amount=3)
            assert [c.request["arguments"] for c in inner.calls()] == [{"amount": 2}]
        assert check(amount=4)
        assert [c.request["arguments"]["amount"] for c in outer.calls()] == [1, 3, 4]
    with pytest.raises(sidesign.Unavailable, match="127.0.0.1:1/"):
        pay(5)


def test_the_fixture_leads_only_through_the_environment(
    box: sidesign.Sandbox, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ACHROMAT_BASE_URL", "http://127.0.0.1:1")
    assert check(amount=1).decision == "unavailable"
