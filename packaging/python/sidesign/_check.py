"""Asking sidesign whether a tool call may run. The decision is all sidesign's."""

from __future__ import annotations

import asyncio
import dataclasses
import datetime
import decimal
import enum
import json
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import Any, Literal, cast
from urllib.parse import urlsplit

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
    """Ask the sidesign at `url`, ACHROMAT_BASE_URL or the default address.

    `private` lists JSON pointers to values that must not leave. No answer is the
    decision "unavailable". A malformed check raises `Error`.
    """
    url = url or os.environ.get("ACHROMAT_BASE_URL") or "http://127.0.0.1:8642"
    parts = urlsplit(url)
    if not parts.hostname or ".achromat.ai." in f".{parts.hostname}.":
        # Achromat itself would be sent the values before any is masked.
        raise Error("url or ACHROMAT_BASE_URL must be sidesign's http(s):// address")
    body = {
        "domain": domain,
        "tool": tool,
        "task_description": task,
        # A private argument, such as a framework's context, need not have a JSON form.
        "arguments": {
            name: None if f"/{name}" in private else value
            for name, value in arguments.items()
        },
        "private": list(private),
        "teach": teach,
    }
    try:
        text = json.dumps(body, allow_nan=False, default=_plain)
    except (TypeError, ValueError) as error:
        return _uncheckable(str(error))
    try:
        reply = send(url, "/sidesign/check", text, timeout)
    except Error as error:
        return _undecided(f"{error}; is sidesign running?")
    return _read(reply)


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
    return await asyncio.to_thread(
        check,
        domain=domain,
        tool=tool,
        task=task,
        arguments=arguments,
        private=private,
        teach=teach,
        url=url,
        timeout=timeout,
    )


def _uncheckable(cause: str) -> Decision:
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
        return _uncheckable(cause)
    return _undecided(f"the answer was {reply.status} and no decision ({cause})")


def _plain(value: object) -> object:
    """Give JSON the whole of a value. A repr could show Achromat less than what runs."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (decimal.Decimal, uuid.UUID, PurePath, datetime.timedelta)):
        return str(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):  # Pydantic's own dump can leave fields out.
        return dict(cast("Iterable[tuple[str, object]]", value))
    if type(value).__module__.startswith("pydantic"):  # a URL, or a masked secret
        return str(value)
    kind = type(value).__name__
    raise TypeError(f"a {kind} has no JSON form; list its argument as private")
