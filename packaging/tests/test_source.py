"""The ways in that compile sidesign: pip from source, and the manual's first steps."""

from __future__ import annotations

import ast
import json
import os
import sys
from pathlib import Path

import pytest
from support import DOMAIN, SOURCE, TASK, TOOL, VERSION_LINE, recall_over_mcp, run

README = (SOURCE / "README.md").read_text(encoding="utf-8")
LAPTOP = (SOURCE / "docs/laptop.md").read_text(encoding="utf-8")


def part(heading: str) -> str:
    """Return the laptop page's text from a heading to the next one."""
    return LAPTOP.split(f"\n### {heading}")[1].split("\n##")[0]


def block(text: str, language: str) -> str:
    return text.split(f"```{language}\n")[1].split("```")[0]


@pytest.fixture
def env(tmp_path: Path) -> dict[str, str]:
    """The environment of a new virtual environment, which is also Go's bin directory."""
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    scripts = tmp_path / "venv/bin"
    path = f"{scripts}:{os.environ['PATH']}"
    return {**os.environ, "PATH": path, "GOBIN": str(scripts)}


@pytest.mark.parametrize(
    "source",
    [f"git+{SOURCE.as_uri()}", f"{SOURCE}/dist/sidesign-1.2.4.dev1.tar.gz"],
    ids=["git", "sdist"],
)
def test_pip_builds_the_released_wheel(
    env: dict[str, str], tmp_path: Path, source: str
) -> None:
    run("pip", "install", "--no-index", source, env=env)
    assert run("sidesign", "version", env=env) == VERSION_LINE
    # The tests' own Python has the released wheel.
    released = Path(sys.executable).with_name("sidesign")
    assert (tmp_path / "venv/bin/sidesign").read_bytes() == released.read_bytes()


def test_the_manual_gets_a_python_developer_to_a_recall(env: dict[str, str]) -> None:
    text = part("Python")
    run("sh", "-ec", block(text, "sh"), cwd=SOURCE, env=env)
    printed = run("python", "-c", block(text, "python"), cwd=SOURCE, env=env)
    assert ast.literal_eval(printed)["match"] is True


def test_the_manual_gets_an_mcp_hosts_user_to_a_recall(env: dict[str, str]) -> None:
    text = part("An MCP host")
    run("sh", "-ec", block(LAPTOP, "sh"), cwd=SOURCE, env=env)
    assert all(words in text for words in (DOMAIN, TOOL, TASK))
    server = json.loads(block(text, "json"))["mcpServers"]["sidesign"]
    assert "--sandbox" in server["args"]
    reply = recall_over_mcp([server["command"], *server["args"]], env=env)
    assert reply["match"] is True


def test_the_readmes_two_commands_are_the_demo_and_the_tests() -> None:
    # .ci/run runs the tests' line.
    demo, tests = (
        line.split("#")[0].strip() for line in block(README, "sh").splitlines()
    )
    assert demo.endswith(" demo")
    assert "BLOCK" in run("sh", "-ec", demo, cwd=SOURCE)
    assert tests == "go test ./..."


def test_the_manual_gets_a_go_user_to_a_recall(env: dict[str, str]) -> None:
    run("sh", "-ec", block(LAPTOP, "sh"), cwd=SOURCE, env=env)
    command = block(part("An agent with"), "sh")
    assert " --sandbox " in command
    assert '"match":' in run("sh", "-ec", command, cwd=SOURCE, env=env)


def test_the_readmes_hook_stops_its_call() -> None:
    call, hook, shown = block(README, "console").removeprefix("$ ").split("\n", 2)
    printed = run("sh", "-c", f"{call} {hook} 2>&1; echo $?", cwd=SOURCE)
    assert "was blocked" in shown and shown.endswith("exit status 2\n")
    # A block that stands from an earlier run adds a line.
    assert set(shown.splitlines()) <= set(printed.splitlines())
    assert printed.endswith("exit status 2\n1\n")
