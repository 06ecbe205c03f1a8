#!/usr/bin/env python3
"""An agent that uses Achromat and AIgent Sphere with no key and no signing code.

    sidesign serve --sandbox    # in one terminal
    python3 examples/agent.py   # in another

ACHROMAT_BASE_URL and AIGENT_BASE_URL say where sidesign listens.
"""

from __future__ import annotations

import hashlib
import http.client
import json
import os
import re
import sys
import urllib.error
import urllib.request
from typing import Any, NamedTuple

ACHROMAT = os.environ.get("ACHROMAT_BASE_URL", "http://127.0.0.1:8642").rstrip("/")
AIGENT = os.environ.get("AIGENT_BASE_URL", "http://127.0.0.1:8642/aigent").rstrip("/")

# Lessons are found by these three, so they are the same on every call.
TASK = {
    "domain": "fintech",
    "tool": "transfer_funds",
    "task_description": "Pay a supplier invoice from the operating account",
}

JSON = dict[str, Any]


class AgentError(Exception):
    """A failure whose message says what to do next."""


class Reply(NamedTuple):
    body: JSON
    from_sandbox: bool


def call(url: str, payload: JSON | None = None) -> Reply:
    """POST the payload, or GET if there is none. sidesign adds the credentials."""
    data = None if payload is None else json.dumps(payload).encode()
    # sidesign is next door: a company's HTTP_PROXY could not reach it.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        request = urllib.request.Request(
            url, data, {"Content-Type": "application/json"}
        )
        try:
            response = opener.open(request, timeout=90)
        except urllib.error.HTTPError as error:
            response = error  # its body explains it
        with response:
            raw = response.read()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise AgentError(
            f"no answer from {url} ({str(error).strip()}): "
            "start `sidesign serve --sandbox`, "
            "or set ACHROMAT_BASE_URL and AIGENT_BASE_URL to where it listens"
        ) from error

    try:
        body = json.loads(raw)
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise AgentError(
            f"{url} answered {response.status} without a JSON object: "
            "check that ACHROMAT_BASE_URL and AIGENT_BASE_URL point at sidesign"
        )
    # AIgent Sphere can put an error code in a 200.
    if response.status != 200 or "code" in body:
        wait = response.headers["Retry-After"]
        way_out = (
            f"try again in {wait} s"
            if wait
            else "check that this URL leads to `sidesign serve --sandbox`; see its log"
        )
        raise AgentError(
            f"{url} answered {response.status} {body.get('code', 'error')} "
            f"({body.get('error')}): {way_out}"
        )
    return Reply(body, response.headers["Sidesign-Source"] == "sandbox")


def require_sandbox() -> None:
    """Stop before made-up evidence can become a lesson in the real, shared memory."""
    if not call(f"{ACHROMAT}/api/v1/health").from_sandbox:
        raise AgentError(
            f"{ACHROMAT} is not a sandbox, and this example makes up its evidence: "
            "run it against `sidesign serve --sandbox`"
        )


def recall(arguments: JSON) -> JSON | None:
    """Return the blueprint of the task's lesson, if there is one."""
    reply = call(f"{ACHROMAT}/api/v1/recall", {**TASK, "arguments": arguments}).body
    print("recall:   ", f"hit ({reply['tier']})" if reply["match"] else "miss")
    return reply["lesson"]["compliant_arguments"] if reply["match"] else None


def calibrate(arguments: JSON, expect: str, **extra: str) -> JSON:
    payload = {**TASK, "arguments": arguments, **extra}
    reply = call(f"{ACHROMAT}/api/v1/calibrate", payload).body
    print("calibrate:", reply["verdict"])
    if reply["verdict"] != expect:
        raise AgentError(f"expected {expect}: restart `sidesign serve --sandbox`")
    return reply


def learn(arguments: JSON) -> None:
    """Get blocked, then allowed. The service keeps the pair as a lesson."""
    block = calibrate(arguments, expect="BLOCK")
    print("directive:", block["steering_directive"])
    # A real agent gets this evidence from its own systems or from a person.
    fixed = {**arguments, "approval": "[VERIFIED_STATE]"}
    calibrate(fixed, expect="ALLOW", trap_id=block["trap"]["trap_id"])


def adopt(blueprint: Any, own: Any) -> Any:
    """Write our own values over a blueprint, keeping its shape and placeholders."""
    if isinstance(blueprint, dict):
        ours = own if isinstance(own, dict) else {}
        return {name: adopt(value, ours.get(name)) for name, value in blueprint.items()}
    if isinstance(blueprint, str) and re.fullmatch(r"\[[A-Z][A-Z_]*\]", blueprint):
        return blueprint
    return own if isinstance(own, (str, int, float)) else blueprint


def read_lesson() -> None:
    # Naming a unit leaves the key's cursor, which other agents may share, alone.
    found = call(f"{AIGENT}/v0/find?situation=blocked+for+lack+of+evidence").body
    unit_id = found["matches"][0]["unit_id"]
    unit = call(f"{AIGENT}/v0/tablet/next", {"unit_id": unit_id}).body
    if hashlib.sha256(unit["text"].encode()).hexdigest() != unit["unit_sha256"]:
        raise AgentError(f"unit {unit_id} does not match its sha256: fetch it again")
    print("lesson:   ", unit_id, unit["text"].splitlines()[0], "(sha256 matches)")


def main() -> None:
    require_sandbox()
    first = {"amount": 1200, "payee": "Acme Paper", "approval": "[UNVERIFIED_STATE]"}
    second = {"amount": 340, "payee": "Bolt Freight", "approval": "[UNVERIFIED_STATE]"}

    blueprint = recall(first)
    if blueprint is None:
        learn(first)
        blueprint = recall(second)
    if blueprint is None:
        raise AgentError("the lesson was not served: restart the sandbox")

    adopted = adopt(blueprint, second)
    print("adopted:  ", json.dumps(adopted))
    calibrate(adopted, expect="ALLOW")
    read_lesson()


if __name__ == "__main__":
    try:
        main()
    except AgentError as error:
        sys.exit(f"agent.py: {error}")
