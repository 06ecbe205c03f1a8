from __future__ import annotations

import pytest
import sidesign


@pytest.fixture
def box(sidesign_sandbox: sidesign.Sandbox) -> sidesign.Sandbox:
    """A sandbox that blocks a wire of more than 1,000."""
    sidesign_sandbox.add_rule(
        domain="fintech",
        tool="dispatch_wire",
        above={"/amount": 1000},
        steering_directive="Ask the controller",
    )
    return sidesign_sandbox
