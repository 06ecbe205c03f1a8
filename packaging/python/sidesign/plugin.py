"""The pytest fixtures. Installing the wheel is all that it takes to have them."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from ._address import stop_leading_to
from ._sandbox import Sandbox, sandbox


@pytest.fixture(scope="session")
def sidesign_session() -> Iterator[Sandbox]:
    """The process behind `sidesign_sandbox`. Override it to give settings or quotas."""
    with sandbox() as started:
        yield started


@pytest.fixture
def sidesign_sandbox(
    sidesign_session: Sandbox,
    monkeypatch: pytest.MonkeyPatch,
) -> Sandbox:
    """A clean sandbox, with the environment set to lead the test's agent to it."""
    sidesign_session.reset()
    # The session outlasts the test, so only the test's environment may lead to it.
    stop_leading_to(sidesign_session.url)
    for name, value in sidesign_session.environ_changes.items():
        if value is None:
            monkeypatch.delenv(name, raising=False)
        else:
            monkeypatch.setenv(name, value)
    return sidesign_session
