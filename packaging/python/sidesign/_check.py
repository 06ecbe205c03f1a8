"""Asking sidesign whether a tool call may run. The decision is all sidesign's."""

from __future__ import annotations

import asyncio
import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ._address import address
from ._arguments import Uncheckable, encode
from ._reply import Error, Reply, send


@dataclasses.dataclass(frozen=True)
class Decision:
    """sidesign's answer. It is true only if the call may run."""

    decision: Literal["allow", "block", "unavailable"]
    message: str
    """For a model or a person."""
    code: str | None = None
    directive: str | None = None
    receipt_id: str | None = None
    retry_after: int | None = None
    masked: Sequence[str] = ()
    """Pointers to the values that Achromat was not shown."""
    lesson: Mapping[str, Any] | None = None
    """A hint. Its values are a stranger's: never put them into a call."""

    @property
    def allowed(self) -> bool:
        return self.decision == "allow"

    def __bool__(self) -> bool:
        return self.allowed


@dataclasses.dataclass(frozen=True)
class Question:
    """All of a check but the call's arguments."""

    domain: str
    tool: str
    task: str
    private: Sequence[str]
    teach: bool
    url: str | None
    timeout: float = 90

    def ask(self, arguments: str) -> Decision:
        """The arguments are JSON, from `encode`."""
        url = address(self.url)
        fields = {
            "domain": self.domain,
            "tool": self.tool,
            "task_description": self.task,
            "private": list(self.private),
            "teach": self.teach,
        }
        body = f'{json.dumps(fields)[:-1]}, "arguments": {arguments}}}'
        try:
            reply = send(url, "/sidesign/check", body, self.timeout)
        except Error as error:
            return _undecided(f"{error}; is sidesign running?")
        return _read(reply)


def check(
    *,
    domain: str,
    tool: str,
    task: str,
    arguments: Mapping[str, object],
    private: Sequence[str] = (),
    teach: bool = False,
    url: str | None = None,
    timeout: float = 90,
) -> Decision:
    """Ask the sidesign at `url`, an open sandbox, ACHROMAT_BASE_URL or the default address.

    `private` lists JSON pointers to values that must not leave. No answer is the
    decision "unavailable". A malformed check raises `Error`.
    """
    try:
        encoded = encode(arguments, private)
    except Uncheckable as error:
        return uncheckable(str(error))
    return Question(domain, tool, task, private, teach, url, timeout).ask(encoded)


async def acheck(
    *,
    domain: str,
    tool: str,
    task: str,
    arguments: Mapping[str, object],
    private: Sequence[str] = (),
    teach: bool = False,
    url: str | None = None,
    timeout: float = 90,
) -> Decision:
    """`check`, without holding up the event loop."""
    try:
        encoded = encode(arguments, private)
    except Uncheckable as error:
        return uncheckable(str(error))
    question = Question(domain, tool, task, private, teach, url, timeout)
    return await asyncio.to_thread(question.ask, encoded)


def uncheckable(cause: str) -> Decision:
    message = f"This tool call was blocked, and has not run: {cause}."
    return Decision("block", message, "UNCHECKABLE")


def _undecided(cause: str) -> Decision:
    message = f"This tool call could not be checked, and has not run: {cause}"
    return Decision("unavailable", message, "NO_DECISION")


def _read(reply: Reply) -> Decision:
    try:
        fields = dict(reply.json())
    except (TypeError, ValueError):
        fields = {}
    expected = {200: "allow", 403: "block", 503: "unavailable"}.get(reply.status)
    if expected and fields.get("decision") == expected:
        names = [field.name for field in dataclasses.fields(Decision)]
        return Decision(**{name: fields[name] for name in names if name in fields})
    cause = fields.get("error", "is that sidesign's address?")
    if reply.status == 400:
        raise Error(cause)
    if reply.status == 413:
        return uncheckable(cause)
    return _undecided(f"the answer was {reply.status} and no decision ({cause})")
