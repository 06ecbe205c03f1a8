"""Checks that a proxy's rules decide, and which proxy they go to."""

from __future__ import annotations

import sys
from pathlib import Path

import pytest
import sidesign
from sidesign import Sandbox, check
from support import RULES, judged, run

NOWHERE = "http://127.0.0.1:1"


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("pay", ("block", "POLICY", None)),
        ("try_out", ("allow", "OBSERVED", "block")),
        ("close_account", ("block", "RULE", None)),
        ("refund", ("block", "ASK", None)),
        ("look", ("allow", "UNCHECKED", None)),
    ],
)
def test_the_rules_decide(ruled: Sandbox, tool: str, expected: object) -> None:
    answer = check(tool=tool, arguments={"amount": 5000})
    assert (answer.decision, answer.code, answer.would) == expected


def test_a_guard_needs_no_domain_or_task(ruled: Sandbox) -> None:
    @sidesign.guard(context=["session"])
    def pay(amount: int, session: object) -> int:
        return amount

    assert pay(5, object()) == 5
    assert judged(ruled) == {"amount": 5}
    with pytest.raises(sidesign.Blocked, match="Ask the controller"):
        pay(5000, object())


def test_a_large_call_is_asked_about_by_name(ruled: Sandbox) -> None:
    large = {"file": "x" * (1 << 20)}
    assert check(tool="look", arguments=large).code == "UNCHECKED"
    assert check(tool="pay", arguments=large).code == "UNCHECKABLE"
    assert ruled.calls() == []


def test_missing_or_bad_rules_are_an_error(box: Sandbox, tmp_path: Path) -> None:
    with pytest.raises(sidesign.Error, match="SIDESIGN_RULES_FILE"):
        check(tool="pay", arguments={})
    wrong: list[list[str]] = [[], [""], ["a,b.toml"]]
    for rules in wrong:
        with (
            pytest.raises(sidesign.Error, match="rules must"),
            sidesign.sandbox(rules=rules),
        ):
            pass
    missing = [RULES, tmp_path / "missing.toml"]
    with (
        pytest.raises(sidesign.Error, match="missing.toml"),
        sidesign.sandbox(rules=missing),
    ):
        pass


def test_an_agents_hooks_are_led_to_the_proxy(ruled: Sandbox) -> None:
    assert ruled.environ["SIDESIGN_SIDECAR_URL"] == ruled.url


def offline(state: Path) -> dict[str, str]:
    """Settings that keep `start` from the real services."""
    return {
        "SIDESIGN_STATE_DIR": str(state),
        "SIDESIGN_ACHROMAT_URL": NOWHERE,
        "SIDESIGN_AIGENT_URL": "off",
    }


def closing(url: str | None = None) -> str | None:
    return check(tool="close_account", arguments={}, url=url).code


def test_a_proxy_with_rules_takes_the_checks(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("ACHROMAT_BASE_URL", NOWHERE)
    settings = offline(tmp_path)
    with sidesign.start(settings={**settings, "SIDESIGN_RULES_FILE": str(RULES)}):
        assert closing() == "NO_DECISION"
    with sidesign.start(rules=RULES, settings=settings):
        assert closing() == "RULE"
        assert closing(NOWHERE) == "NO_DECISION"
        with sidesign.sandbox(rules="builtin:coding-agent"):
            assert closing() == "UNCHECKED"
        assert closing() == "RULE"
    assert closing() == "NO_DECISION"


def test_the_fixture_comes_before_a_proxy_with_rules(
    box: Sandbox, tmp_path: Path
) -> None:
    with (
        sidesign.start(rules=RULES, settings=offline(tmp_path)),
        pytest.raises(sidesign.Error, match="SIDESIGN_RULES_FILE"),
    ):
        closing()


def test_the_fixture_takes_rules(tmp_path: Path) -> None:
    (tmp_path / "ours.toml").write_text(RULES.read_text())
    (tmp_path / "pytest.ini").write_text(
        "[pytest]\nsidesign_rules =\n  ours.toml\n  builtin:coding-agent\n"
    )
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/test_it.py").write_text(
        "import sidesign\n"
        "def test(sidesign_sandbox):\n"
        "    assert sidesign.check(tool='close_account', arguments={}).code == 'RULE'\n"
    )
    assert "1 passed" in run(sys.executable, "-m", "pytest", cwd=tmp_path / "tests")
