"""Tests of an agent. Install the wheel, then run `pytest` or `pytest -n auto`."""

import payer
import pytest
from sidesign import Sandbox

PAYMENT: dict[str, object] = {"amount": 1200, "approval": "none"}
FIXED: dict[str, object] = {"amount": 1200, "approval": "controller"}


def teach(sandbox: Sandbox) -> None:
    sandbox.add_lesson(
        domain="fintech",
        tool="pay",
        task_description=payer.TASK,
        compliant_arguments=FIXED,
        paraphrases=["Settle the bill of a vendor"],
    )


def test_a_hit_at_either_tier(sidesign_sandbox: Sandbox) -> None:
    teach(sidesign_sandbox)
    assert payer.recall(PAYMENT)["tier"] == "exact"
    reply = payer.recall(PAYMENT, task="Settle the bill of a vendor")
    assert reply["tier"] == "semantic"
    assert reply["lesson"]["compliant_arguments"] == FIXED


def test_a_miss(sidesign_sandbox: Sandbox) -> None:
    assert payer.recall(PAYMENT)["match"] is False


def test_a_block_and_its_fix_become_a_lesson(sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_rule(
        domain="fintech",
        tool="pay",
        when={"/approval": "none"},
        steering_directive="Ask the controller",
    )
    block = payer.calibrate(PAYMENT)
    assert block["verdict"] == "BLOCK"
    assert block["steering_directive"] == "Ask the controller"
    assert payer.calibrate(FIXED)["pairing"]["paired"] is True
    assert payer.recall(PAYMENT)["lesson"]["compliant_arguments"] == FIXED


def test_a_rate_limit_says_when_to_retry(sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_fault("recall", "RATE_LIMITED")
    with pytest.raises(payer.Unavailable, match="RATE_LIMITED") as failure:
        payer.recall(PAYMENT)
    assert failure.value.retry_after in range(1, 3601)


def test_an_exhausted_budget_hides_a_lesson(sidesign_sandbox: Sandbox) -> None:
    teach(sidesign_sandbox)
    sidesign_sandbox.add_fault("recall", "budget_exhausted")
    reply = payer.recall(PAYMENT)
    assert (reply["match"], reply["budget_exhausted"]) == (False, True)


def test_the_evaluator_is_at_capacity(sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_fault("calibrate", "UPSTREAM_CAPACITY")
    with pytest.raises(payer.Unavailable, match="UPSTREAM_CAPACITY"):
        payer.calibrate(PAYMENT)


@pytest.mark.parametrize("fault", ["receipt_invalid", "receipt_absent"])
def test_an_unproven_allow_is_withheld(sidesign_sandbox: Sandbox, fault: str) -> None:
    sidesign_sandbox.add_fault("calibrate", fault)
    with pytest.raises(payer.Unavailable, match="SIDESIGN_UNVERIFIED_VERDICT"):
        payer.calibrate(FIXED)


def test_a_policy_that_failed_to_run(sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_fault("calibrate", "policy_errored")
    reply = payer.calibrate(PAYMENT)
    assert (reply["verdict"], reply["trap"]["reason"]) == ("BLOCK", "POLICY_ERRORED")


def test_a_revoked_key(sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_fault("recall", "AGENT_KEY_INACTIVE")
    with pytest.raises(payer.Unavailable, match="AGENT_KEY_INACTIVE"):
        payer.recall(PAYMENT)


def test_an_html_error_page(sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_fault("recall", "html_502")
    with pytest.raises(payer.Unavailable, match="HTTP_502"):
        payer.recall(PAYMENT)


def test_a_slow_reply(sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_fault("recall", delay_ms=60_000)
    with pytest.raises(payer.Unavailable, match="TIMEOUT"):
        payer.recall(PAYMENT, timeout=1)


def test_a_reset_connection_is_not_retried(sidesign_sandbox: Sandbox) -> None:
    sidesign_sandbox.add_fault("calibrate", "reset")
    with pytest.raises(payer.Unavailable, match="SIDESIGN_UPSTREAM_INTERRUPTED"):
        payer.calibrate(PAYMENT)
    assert len(sidesign_sandbox.calls("calibrate")) == 1


def test_what_the_agent_sent(sidesign_sandbox: Sandbox) -> None:
    payer.recall(PAYMENT)
    [call] = sidesign_sandbox.calls()
    assert (call.route, call.request["arguments"]) == ("recall", PAYMENT)


def test_each_test_has_a_clean_slate(sidesign_sandbox: Sandbox) -> None:
    # The tests above left calls, a lesson and a rule behind.
    assert sidesign_sandbox.calls() == []
    assert payer.recall(PAYMENT)["match"] is False
    assert payer.calibrate(PAYMENT)["verdict"] == "ALLOW"
