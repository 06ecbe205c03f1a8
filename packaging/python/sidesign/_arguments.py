"""A call's arguments as the JSON that is judged."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import decimal
import enum
import json
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import cast

from ._frameworks import is_conversation
from ._pointers import Place

_PRIVATE_MASK = "[PLACEHOLDER_PRIVATE]"
_GLIMPSE = 32  # This much of a text tells sidesign whether it is a statement.
_MAX_DEPTH = 8
_MAX_PRIVATE = 64 << 10  # A whole check may have 1 MiB.
_NO_JSON_FORM = (TypeError, ValueError, RuntimeError)


class Uncheckable(Exception):
    """A call cannot be shown to sidesign as it would run. The text is the cause."""


Hide = Callable[[object], str]
"""Gives the JSON that stands for a private value."""


def for_sidesign_to_mask(value: object) -> str:
    """sidesign looks at a private value, to refuse a pointer that hides a command."""
    with contextlib.suppress(*_NO_JSON_FORM):
        text = _write(value, Place(), for_sidesign_to_mask)
        if len(text) <= _MAX_PRIVATE:
            return text
    return json.dumps(_outline(value, 0, {}))


def _outline(value: object, depth: int, seen: dict[int, object]) -> object:
    """Keep what could show a command: keys with no digit, and how texts and lists start."""
    if isinstance(value, bytes):
        value = value[:_GLIMPSE].decode("latin-1")
    if isinstance(value, str):
        return value[:_GLIMPSE]
    if depth == _MAX_DEPTH or id(value) in seen:
        return _PRIVATE_MASK
    seen[id(value)] = value
    with contextlib.suppress(*_NO_JSON_FORM):
        value = _plain(value)
    if isinstance(value, list):
        return [_outline(item, depth + 1, seen) for item in value[:1]]
    if isinstance(value, Mapping):
        return {
            key: _outline(item, depth + 1, seen)
            for key, item in value.items()
            if isinstance(key, str) and not any(map(str.isdigit, key))
        }
    return _PRIVATE_MASK


def encode(
    arguments: Mapping[str, object],
    private: Sequence[str],
    hide: Hide = for_sidesign_to_mask,
) -> str:
    """Write the whole of each value, since a repr could show less than what runs.

    A private value needs no JSON form.
    """
    top = Place.top(private)
    members = []
    for name, value in arguments.items():
        try:
            members.append(_member(name, value, top, hide))
        except _NO_JSON_FORM as error:
            is_endless = isinstance(error, RecursionError)
            cause = "it holds itself, or nests too deeply" if is_endless else error
            raise Uncheckable(
                f"the argument {name!r} cannot be sent, since {cause}; if it does not "
                "bear on the policy, name it in guard's context or list it as private"
            ) from error
    return "{" + ",".join(members) + "}"


def _member(key: object, value: object, parent: Place, hide: Hide) -> str:
    key = _plain(key)
    if isinstance(key, (Mapping, list)):
        raise TypeError("one of its keys is not a text or a number")
    name = key if isinstance(key, str) else _scalar(key)
    return f"{json.dumps(name)}:{_write(value, parent.below(name), hide)}"


def _write(value: object, place: Place, hide: Hide) -> str:
    if place.is_private:
        return hide(value)
    value = _plain(value)
    if isinstance(value, Mapping):
        members = [_member(key, item, place, hide) for key, item in value.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        items = [_write(item, place.below(i), hide) for i, item in enumerate(value)]
        return "[" + ",".join(items) + "]"
    return _scalar(value)


def _scalar(value: object) -> str:
    if not isinstance(value, (float, decimal.Decimal)):
        return json.dumps(value)
    if not decimal.Decimal(value).is_finite():
        raise ValueError(f"{value} has no JSON form")
    # A Decimal is a number, as a policy's limits are, and keeps all of its digits.
    return json.dumps(value) if isinstance(value, float) else str(value)


def _plain(value: object) -> object:
    """Return a value as a mapping, a list or a scalar."""
    kind = type(value)
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if value is None or isinstance(value, (str, int, float, decimal.Decimal)):
        return value
    if is_conversation(value):
        raise TypeError(f"a {kind.__name__} belongs to the agent's conversation")
    if isinstance(value, Mapping):
        return value
    if isinstance(value, (list, tuple, set, frozenset)):
        return list(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (uuid.UUID, PurePath, datetime.timedelta)):
        return str(value)
    if dataclasses.is_dataclass(kind):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(kind)}
    if hasattr(kind, "model_dump"):  # Pydantic's own dump can leave fields out.
        return dict(cast("Iterable[tuple[str, object]]", value))
    if kind.__module__.startswith("pydantic"):  # a URL, or a masked secret
        return str(value)
    raise TypeError(f"a {kind.__name__} has no JSON form")
