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

_MAX_CHECK = 1 << 20


@dataclasses.dataclass(frozen=True)
class Decision:
    """sidesign's answer. It is true only if the call may run."""

    decision: Literal["allow", "block", "unavailable"]
    message: str
    """For a model or a person."""
    code: str | None = None
    """Such as POLICY. From rules: UNCHECKED or OBSERVED if allowed, RULE or ASK if not."""
    directive: str | None = None
    receipt_id: str | None = None
    retry_after: int | None = None
    masked: Sequence[str] = ()
    """Pointers to the values that Achromat was not shown."""
    lesson: Mapping[str, Any] | None = None
    """A hint. Its values are a stranger's: never put them into a call."""
    would: Literal["allow", "block", "unavailable"] | None = None
    """With the code OBSERVED, the decision that was not enforced."""

    @property
    def allowed(self) -> bool:
        return self.decision == "allow"

    def __bool__(self) -> bool:
        return self.allowed


@dataclasses.dataclass(frozen=True)
class Question:
    """All of a check but the call's arguments."""

    domain: str | None
    tool: str
    task: str | None
    private: Sequence[str]
    teach: bool
    url: str | None
    timeout: float = 90

    def ask(self, arguments: str) -> Decision:
        """The arguments are JSON, from `encode`."""
        url = address(self.url)
        try:
            reply = send(url, "/sidesign/check", self._body(arguments), self.timeout)
        except Error as error:
            return undecided(f"{error}; is sidesign running?")
        return _read(reply)

    def _body(self, arguments: str) -> str:
        fields = {
            "domain": self.domain,
            "tool": self.tool,
            "task_description": self.task,
            "private": list(self.private) or None,
            "teach": self.teach or None,
        }
        given = {name: value for name, value in fields.items() if value is not None}
        body = f'{json.dumps(given)[:-1]}, "arguments": {arguments}}}'
        if self.domain is None and self.task is None and len(body) > _MAX_CHECK:
            # The call may still run, if no rule names its tool.
            return json.dumps({"tool": self.tool, "oversized": True})
        return body


def check(
    *,
    domain: str | None = None,
    tool: str,
    task: str | None = None,
    arguments: Mapping[str, object],
    private: Sequence[str] = (),
    teach: bool = False,
    url: str | None = None,
    timeout: float = 90,
) -> Decision:
    """Ask whether a call may run. With no `domain` and `task`, sidesign's rules decide.

    It asks the sidesign at `url`, or else an open sandbox, a proxy that was started
    with rules, ACHROMAT_BASE_URL or the default address. `private` lists JSON pointers
    to values that must not leave. No answer is the decision "unavailable". A malformed
    check raises `Error`.
    """
    try:
        encoded = encode(arguments, private)
    except Uncheckable as error:
        return uncheckable(str(error))
    return Question(domain, tool, task, private, teach, url, timeout).ask(encoded)


async def acheck(
    *,
    domain: str | None = None,
    tool: str,
    task: str | None = None,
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


def undecided(cause: str) -> Decision:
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
    return undecided(f"the answer was {reply.status} and no decision ({cause})")
