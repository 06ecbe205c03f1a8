"""The pytest fixtures. Installing the wheel is all that it takes to have them."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from ._address import fixtures, sandboxes
from ._sandbox import Sandbox, sandbox


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "sidesign_rules",
        "rules files for the fixture sidesign_sandbox, one a line",
        type="linelist",
    )


@pytest.fixture(scope="session")
def sidesign_session(pytestconfig: pytest.Config) -> Iterator[Sandbox]:
    """The process behind `sidesign_sandbox`. Override it to give settings or quotas."""
    folder = (
        pytestconfig.inipath.parent if pytestconfig.inipath else pytestconfig.rootpath
    )
    rules = [
        name if name.startswith("builtin:") else folder / name
        for name in pytestconfig.getini("sidesign_rules")
    ]
    with sandbox(rules=rules or None) as started:
        yield started


@pytest.fixture
def sidesign_sandbox(
    sidesign_session: Sandbox,
    monkeypatch: pytest.MonkeyPatch,
) -> Iterator[Sandbox]:
    """A clean sandbox, with the environment set to lead the test's agent to it."""
    sidesign_session.reset()
    # The session outlasts the test, so only the test's environment may lead to it.
    sandboxes.drop(sidesign_session.url)
    for name, value in sidesign_session.environ_changes.items():
        if value is None:
            monkeypatch.delenv(name, raising=False)
        else:
            monkeypatch.setenv(name, value)
    with fixtures.holding(sidesign_session.url):
        yield sidesign_session
