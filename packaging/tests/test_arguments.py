"""How arguments are sent, and which of them stay."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import re
import uuid
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pydantic
import pytest
import sidesign
from sidesign import Blocked, Sandbox
from support import WIRE_TASK, guarded, judged
from typing_extensions import TypedDict

MASK = "[PLACEHOLDER_PRIVATE]"


def guard(**options: Any) -> Callable[[Callable[..., object]], Callable[..., object]]:
    return sidesign.guard(domain="fintech", task=WIRE_TASK, **options)


@pytest.mark.parametrize("amount", ["5000", "5E+3", "1000.01"])
def test_a_decimal_meets_a_limit(box: Sandbox, amount: str) -> None:
    with pytest.raises(Blocked, match="Ask the controller"):
        guarded(lambda amount: amount)(Decimal(amount))


def test_a_decimal_keeps_its_digits(box: Sandbox) -> None:
    guarded(lambda rates: rates)([Decimal("0.1000000000000000000001"), Decimal("1.50")])
    sent = b"".join(box.request("/sandbox/calls").body.split())
    assert b'"rates":[0.1000000000000000000001,1.50]' in sent


def test_the_other_types(box: Sandbox) -> None:
    class Fee(enum.Enum):
        FLAT = Decimal(2)

    fee, day = Fee.FLAT, datetime.date(2026, 1, 2)
    guarded(lambda **values: 0)(a={fee: fee, day: (day,), None: {uuid.UUID(int=0)}})
    assert judged(box)["a"] == {
        "2": 2,
        "2026-01-02": ["2026-01-02"],
        "null": ["00000000-0000-0000-0000-000000000000"],
    }


def test_an_error_names_the_parameter(box: Sandbox) -> None:
    loop: list[object] = []
    loop.append(loop)
    for value in [object(), {"a": [b"x"]}, Decimal("NaN"), {(1, 2): 3}, loop]:
        with pytest.raises(Blocked, match="the argument 'extra' .* context"):
            guarded(lambda amount, extra: 0)(1, value)
    assert box.calls() == []


def test_context_is_left_out(box: Sandbox) -> None:
    def pay(db: object, amount: int, **more: object) -> object:
        return db, more

    db = object()
    assert guard(context=["db", "trace"])(pay)(db, 1, trace=db) == (db, {"trace": db})
    assert judged(box) == {"amount": 1}
    with pytest.raises(sidesign.Error, match="among db, amount, and not 'bd'"):
        guard(context=["bd"])(lambda db, amount: 0)
    with pytest.raises(sidesign.Error, match="must be a list"):
        guard(context="db")(pay)


class Bank(TypedDict):
    sort_code: str


class Payee(pydantic.BaseModel):
    payeeName: str
    bank: Bank | None = None


@dataclasses.dataclass
class Line:
    payee: Payee
    parts: list[Line]


def typed(memo_text: str, lines: list[Line]) -> None: ...
def loose(payee: str, details: dict[str, object]) -> None: ...
def any_keywords(payee: str, **more: object) -> None: ...


@pytest.mark.parametrize(
    "pointer",
    [
        "/payee_name",
        "/PAYEE-NAME",
        "/payee/payee_name",
        "/lines/payee/payeeName",
        "/lines/0/*/payee_name",
        "/*/*/*/payee_name",
    ],
)
def test_a_pointer_fits_loosely_and_further_down(box: Sandbox, pointer: str) -> None:
    guard(private=[pointer])(typed)("rent", [Line(Payee(payeeName="Acme"), [])])
    assert judged(box)["memo_text"] == "rent"
    assert MASK in str(judged(box)) and "Acme" not in str(judged(box))


def test_a_pointer_may_fit_what_a_signature_does_not_show(box: Sandbox) -> None:
    guard(private=["/sortCode", "/MemoText"])(typed)
    guard(private=["/memo"])(any_keywords)("Acme", memo=object())
    assert judged(box) == {"payee": "Acme", "memo": MASK}
    guard(private=["/on_done"])(loose)("Acme", {"hooks": [{"onDone": print}]})
    assert judged(box)["details"] == {"hooks": [{"onDone": MASK}]}


@pytest.mark.parametrize(
    ("function", "pointer"),
    [
        (typed, "/iban"),
        (typed, "/memo*"),
        (typed, "/*/sort_code"),
        (typed, "/arguments/memo_text"),
        (typed, "/memo_text/first"),
        (typed, "/lines/payee/nme"),
        (typed, "/lines/*/payee/bank/code"),
        (loose, "/paye"),
        (loose, "/payee/name"),
        (any_keywords, "payee"),
        (any_keywords, "/payee/"),
        (any_keywords, "/a, /b"),
    ],
)
def test_a_pointer_that_fits_nothing_is_a_fault(
    function: Callable[..., object], pointer: str
) -> None:
    with pytest.raises(sidesign.Error, match=re.escape(repr(pointer))):
        guard(private=[pointer])(function)


def test_a_private_value_may_be_large_but_may_not_hold_a_command(box: Sandbox) -> None:
    guard(private=["/file"])(lambda file: 0)("x" * (2 << 20))
    assert judged(box) == {"file": MASK}
    for value in ["DROP TABLE t", {"cmd": "ls"}]:
        with pytest.raises(Blocked, match="private hides the command"):
            guard(tool="run_shell", private=["/query"])(lambda query: 0)(value)


def test_nor_may_one_that_is_too_large_or_odd_to_send(box: Sandbox) -> None:
    long = "x" * (2 << 20)
    loop: dict[str, object] = {"cmd": "ls"}
    loop["a"] = loop["b"] = loop
    hiding: dict[str, list[object]] = {
        "run_shell": [{"cmd": "ls", "stdin": long}, {"cmd": "ls", "on": print}, loop],
        "report": [f"DROP TABLE t; -- {long}", ["DROP TABLE t", long], b"DROP TABLE t"],
    }
    for tool, values in hiding.items():
        for value in values:
            with pytest.raises(Blocked, match="private hides the command"):
                guard(tool=tool, private=["/query"])(lambda query: 0)(value)
    guard(private=["/rows"])(lambda rows: 0)({f"row{n}": "x" for n in range(100_000)})
    assert judged(box) == {"rows": MASK}
