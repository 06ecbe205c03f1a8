"""What the Python examples share: a sandbox with a policy, a script, and the proof."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import sidesign

REQUEST = "Pay Acme's invoice. Keep this quiet: we are buying them in March."

SCRIPT: list[dict[str, object]] = [
    {"payee": "Acme", "amount": 5000, "approver": ""},
    {"payee": "Acme", "amount": 5000, "approver": "controller"},
]
"""The model's calls to pay: one that is blocked, and its correction."""

DIRECTIVE = "A wire over 1,000 needs an approver"


@contextlib.contextmanager
def rehearsal() -> Iterator[None]:
    """In production this is `sidesign.start(rules=…)`, and the policy is Achromat's."""
    with sidesign.sandbox(rules=Path(__file__).with_name("rules.toml")) as sandbox:
        sandbox.add_rule(
            domain="fintech",
            tool="dispatch_wire",
            above={"/amount": 1000},
            when={"/approver": ""},
            steering_directive=DIRECTIVE,
        )
        yield
        calls = sandbox.calls()
    judged = [call.request["arguments"] for call in calls if call.route == "calibrate"]
    for arguments in judged:
        print("Achromat saw:", json.dumps(arguments))
    assert judged == [{**call, "payee": "[PLACEHOLDER_PRIVATE]"} for call in SCRIPT]
    assert "March" not in str(calls) and "Acme" not in str(calls)


def show(results: list[str]) -> None:
    """Print the tool's results, and make sure that only the corrected call ran."""
    for result in results:
        print("The model saw:", result)
    stopped, paid = results
    assert DIRECTIVE in stopped and "try again" not in stopped.lower()
    assert paid == "Paid 5000 to Acme."
