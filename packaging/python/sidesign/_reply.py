"""What a call can end in."""

from __future__ import annotations

import json
from dataclasses import dataclass
from email.message import Message
from typing import Any


class Error(Exception):
    """sidesign could not be started or reached, or its sandbox refused a control call."""


@dataclass(frozen=True)
class Reply:
    """An HTTP reply, of any status."""

    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)
