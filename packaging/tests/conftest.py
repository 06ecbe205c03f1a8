from __future__ import annotations

from collections.abc import Iterator

import pytest
import sidesign
from support import RULES


def _limit_wires(sandbox: sidesign.Sandbox) -> sidesign.Sandbox:
    sandbox.add_rule(
        domain="fintech",
        tool="dispatch_wire",
        above={"/amount": 1000},
        steering_directive="Ask the controller",
    )
    return sandbox


@pytest.fixture
def box(sidesign_sandbox: sidesign.Sandbox) -> sidesign.Sandbox:
    """A sandbox that blocks a wire of more than 1,000."""
    return _limit_wires(sidesign_sandbox)


@pytest.fixture
def ruled() -> Iterator[sidesign.Sandbox]:
    """The same, with rules that take the tool pay for a wire."""
    with sidesign.sandbox(rules=RULES) as sandbox:
        yield _limit_wires(sandbox)
