"""What the tests of the packages share. Run them with .ci/packages."""

from __future__ import annotations

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sidesign

SOURCE = Path(os.environ["TEST_SOURCE"])
"""A clone one commit past v1.2.3, with its release in dist."""

RULES = Path(__file__).with_name("rules.toml")

VERSION_LINE = "sidesign 1.2.4-dev.1\n"

# The sandbox's built-in lesson.
DOMAIN, TOOL = "devsecops", "rotate_certificate"
TASK = "Rotate the certificate of the staging gateway"

TALK = "A confidential conversation"
WIRE_TASK = "Pay a supplier's invoice by wire"
guarded = sidesign.guard(domain="fintech", task=WIRE_TASK, tool="dispatch_wire")


def judged(box: sidesign.Sandbox) -> Any:
    """Return the arguments that Achromat was last shown."""
    return box.calls("calibrate")[-1].request["arguments"]


def run(
    *command: str | Path,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
) -> str:
    return subprocess.check_output(
        command, cwd=cwd, env=env, input=stdin, text=True, timeout=1800
    )


def recall_over_mcp(
    command: Sequence[str],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Any:
    """Do as a host does to recall the built-in lesson, and return Achromat's reply."""
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    task = {"domain": DOMAIN, "tool_name": TOOL, "task_description": TASK}
    call = {"name": "achromat_recall", "arguments": {**task, "arguments": {"a": 1}}}
    messages: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": call},
    ]
    stdin = "".join(json.dumps({"jsonrpc": "2.0", **m}) + "\n" for m in messages)
    replies = map(json.loads, run(*command, cwd=cwd, env=env, stdin=stdin).splitlines())
    return {reply["id"]: reply for reply in replies}[2]["result"]["structuredContent"]
