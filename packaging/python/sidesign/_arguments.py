"""A call's arguments as the JSON that is judged."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import cast

from ._frameworks import is_conversation
from ._pointers import Place

_PRIVATE_MASK = '"[PLACEHOLDER_PRIVATE]"'


class Uncheckable(Exception):
    """A call cannot be shown to sidesign as it would run. The text is the cause."""


@dataclasses.dataclass(frozen=True)
class Encoded:
    text: str
    """A JSON object."""
    hidden: Sequence[object]
    """The private values, for which the text has a mask."""


def encode(arguments: Mapping[str, object], private: Sequence[str]) -> Encoded:
    """Write the whole of each value, since a repr could show less than what runs.

    A private value is not read, so it needs no JSON form and stays in this process.
    """
    top = Place.top(private)
    hidden: list[object] = []
    members = []
    for name, value in arguments.items():
        try:
            members.append(_member(name, value, top, hidden))
        except (TypeError, ValueError, RuntimeError) as error:
            is_endless = isinstance(error, RecursionError)
            cause = "it holds itself, or nests too deeply" if is_endless else error
            raise Uncheckable(
                f"the argument {name!r} cannot be sent, since {cause}; if it does not "
                "bear on the policy, name it in guard's context or list it as private"
            ) from error
    return Encoded("{" + ",".join(members) + "}", hidden)


def _member(key: object, value: object, parent: Place, hidden: list[object]) -> str:
    key = _plain(key)
    if isinstance(key, (Mapping, list)):
        raise TypeError("one of its keys is not a text or a number")
    name = key if isinstance(key, str) else _scalar(key)
    return f"{json.dumps(name)}:{_write(value, parent.below(name), hidden)}"


def _write(value: object, place: Place, hidden: list[object]) -> str:
    if place.is_private:
        hidden.append(value)
        return _PRIVATE_MASK
    value = _plain(value)
    if isinstance(value, Mapping):
        members = [_member(key, item, place, hidden) for key, item in value.items()]
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        items = [_write(item, place.below(i), hidden) for i, item in enumerate(value)]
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
