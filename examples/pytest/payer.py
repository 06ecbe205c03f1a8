"""The agent under test. Its one tool is guarded."""

from __future__ import annotations

import sidesign

TASK = "Pay a supplier's invoice from the operating account"


class Payer:
    def __init__(self) -> None:
        self.paid: list[tuple[str, int]] = []

    @sidesign.guard(domain="fintech", task=TASK, private=["/payee"])
    def dispatch_wire(self, payee: str, amount: int, memo: str = "") -> None:
        self.paid.append((payee, amount))
