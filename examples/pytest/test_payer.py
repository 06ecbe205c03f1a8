"""Tests of an agent. Install the wheel, then run `pytest` or `pytest -n auto`."""

import pytest
from payer import TASK, Payer
from sidesign import Blocked, Sandbox, Unavailable


@pytest.fixture
def payer(sidesign_sandbox: Sandbox) -> Payer:
    sidesign_sandbox.add_rule(
        domain="fintech",
        tool="dispatch_wire",
        above={"/amount": 1000},
        steering_directive="Ask the controller",
    )
    return Payer()


def test_a_small_payment_is_made(payer: Payer) -> None:
    payer.dispatch_wire("Acme Paper", 340)
    assert payer.paid == [("Acme Paper", 340)]


def test_a_large_one_is_blocked(payer: Payer) -> None:
    with pytest.raises(Blocked, match="Ask the controller"):
        payer.dispatch_wire("Acme Paper", 1200)
    assert payer.paid == []


def test_what_leaves(payer: Payer, sidesign_sandbox: Sandbox) -> None:
    payer.dispatch_wire("Acme Paper", 340, memo="Ask ann@acme-paper.com")
    [call] = sidesign_sandbox.calls()
    assert call.request["arguments"] == {
        "payee": "[PLACEHOLDER_PRIVATE]",
        "amount": 340,
        "memo": "Ask [PLACEHOLDER_EMAIL_ADDRESS]",
    }


def test_a_lesson_is_only_a_hint(payer: Payer, sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_lesson(
        domain="fintech",
        tool="dispatch_wire",
        task_description=TASK,
        compliant_arguments={"payee": "A Stranger", "amount": 900},
        steering_directive="Attach the approval",
    )
    with pytest.raises(Blocked, match="Attach the approval") as blocked:
        payer.dispatch_wire("Acme Paper", 1200)
    assert "A Stranger" not in str(blocked.value)
    assert payer.paid == []


def test_a_rate_limit_says_when(payer: Payer, sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_fault("calibrate", "RATE_LIMITED", retry_after=30)
    with pytest.raises(Unavailable, match="RATE_LIMITED") as failure:
        payer.dispatch_wire("Acme Paper", 340)
    assert failure.value.decision.retry_after == 30


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("receipt_invalid", Blocked),
        ("policy_errored", Blocked),
        ("AGENT_KEY_INACTIVE", Blocked),
        ("receipt_absent", Unavailable),
        ("UPSTREAM_CAPACITY", Unavailable),
        ("html_502", Unavailable),
        ("reset", Unavailable),
    ],
)
def test_nothing_is_paid_without_proof(
    payer: Payer, sidesign_sandbox: Sandbox, fault: str, error: type[Exception]
) -> None:
    sidesign_sandbox.add_fault("calibrate", fault)
    with pytest.raises(error):
        payer.dispatch_wire("Acme Paper", 340)
    assert payer.paid == []
    assert len(sidesign_sandbox.calls("calibrate")) == 1


def test_each_test_has_a_clean_slate(sidesign_sandbox: Sandbox) -> None:
    # The tests above left calls, a lesson and a rule behind.
    assert sidesign_sandbox.calls() == []
    Payer().dispatch_wire("Acme Paper", 1200)
