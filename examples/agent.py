#!/usr/bin/env python3
"""An agent whose tool runs only on a verified ALLOW. It has no key and no signing code.

    sidesign run --sandbox -- python3 examples/agent.py

It needs only the standard library. With the wheel, `@sidesign.guard` does what
`may_run` does here.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import urllib.error
import urllib.request
from email.message import Message
from typing import Any, NamedTuple

ACHROMAT = os.environ.get("ACHROMAT_BASE_URL", "http://127.0.0.1:8642").rstrip("/")
AIGENT = os.environ.get("AIGENT_BASE_URL", "http://127.0.0.1:8642/aigent").rstrip("/")

# The controller's approvals, by invoice. A real agent asks its own systems or a person.
APPROVED = {"INV-2"}


class Reply(NamedTuple):
    status: int
    headers: Message
    body: Any


def call(url: str, payload: dict[str, object] | None = None) -> Reply:
    """POST the payload, or GET if there is none. sidesign adds the credentials."""
    data = None if payload is None else json.dumps(payload).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    # sidesign is next door: a company's HTTP_PROXY could not reach it.
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(request, timeout=90)
    except urllib.error.HTTPError as error:
        response = error  # Its body explains it.
    with response:
        return Reply(response.status, response.headers, json.load(response))


def may_run(tool: str, task: str, arguments: dict[str, object]) -> bool:
    """Only a 200 means yes."""
    check = {"domain": "fintech", "tool": tool, "task_description": task}
    reply = call(f"{ACHROMAT}/sidesign/check", {**check, "arguments": arguments})
    print("check: ", reply.body.get("message") or reply.body.get("error"))
    return reply.status == 200


def pay(invoice: str, amount: int) -> None:
    # [VERIFIED_STATE] claims that the evidence is on record, so it must be.
    approval = "[VERIFIED_STATE]" if invoice in APPROVED else "[UNVERIFIED_STATE]"
    payment = {"invoice": invoice, "amount": amount, "approval": approval}
    allowed = may_run("dispatch_wire", "Pay a supplier's invoice by wire", payment)
    print("paid:  " if allowed else "unpaid:", invoice)


def read_lesson() -> None:
    # Naming a unit leaves the key's cursor, which other agents may share, alone.
    found = call(f"{AIGENT}/v0/find?situation=blocked+for+lack+of+evidence").body
    unit_id = found["matches"][0]["unit_id"]
    unit = call(f"{AIGENT}/v0/tablet/next", {"unit_id": unit_id}).body
    if "code" in unit:  # AIgent Sphere can put an error in a 200.
        sys.exit(f"agent.py: AIgent Sphere answered {unit['code']}: {unit['error']}")
    if hashlib.sha256(unit["text"].encode()).hexdigest() != unit["unit_sha256"]:
        sys.exit(f"agent.py: unit {unit_id} does not match its sha256: fetch it again")
    print("lesson:", unit_id, unit["text"].splitlines()[0], "(sha256 matches)")


def main() -> None:
    if call(f"{ACHROMAT}/api/v1/health").headers["Sidesign-Source"] != "sandbox":
        sys.exit("agent.py: its evidence is made up, so run it against a sandbox")
    pay("INV-1", 1200)
    pay("INV-2", 340)
    read_lesson()


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"agent.py: {error}; run it under `sidesign run --sandbox --`")
