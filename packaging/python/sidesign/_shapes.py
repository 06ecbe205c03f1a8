"""Finding, from type hints, a `private` pointer that can fit no argument."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import difflib
import inspect
import sys
import types
import typing
import uuid
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from ._pointers import Path, fits, fold, is_key, parse
from ._reply import Error

_SCALARS = (
    *(str, int, float, decimal.Decimal, types.NoneType, uuid.UUID, PurePath),
    *(datetime.date, datetime.time, datetime.timedelta),
)

_Member = tuple[str | type[int] | type[str], object]
"""A key and the hint of its value. `int` is any index, and `str` any key."""


def resolve(hint: object, namespace: dict[str, Any]) -> object:
    """Evaluate a hint that is written as text. One that cannot be stays as it is."""
    holder = types.SimpleNamespace(__annotations__={"hint": hint})
    try:
        return typing.get_type_hints(holder, namespace, include_extras=True)["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError):
        return hint


def check_private(
    parameters: Collection[inspect.Parameter], private: Sequence[str]
) -> None:
    """A mistyped pointer would send what was meant to stay."""
    top: list[_Member] = []
    for p in parameters:
        if p.kind is p.VAR_KEYWORD:
            top += [(p.name, Any), (str, Any)]
        elif p.kind is p.VAR_POSITIONAL:
            top.append((p.name, types.GenericAlias(list, (p.annotation,))))
        else:
            top.append((p.name, p.annotation))
    below = _all_below(top)
    fields = [(key, hint) for key, hint in [*top, *below] if isinstance(key, str)]
    names = [fold(key) for key, _ in fields]
    has_free_keys = any(key is str for key, _ in below)
    for pointer in private:
        path = parse(pointer)
        if _leads_into(top, path) or (is_key(path[0]) and _leads_into(fields, path)):
            continue
        # It may be meant for a dict's key, unless it looks like a name that is mistyped.
        is_slip = difflib.get_close_matches(path[0], names, cutoff=0.8)
        if has_free_keys and is_key(path[0]) and not is_slip:
            continue
        known = ", ".join(f"/{p.name}" for p in parameters) or "no parameter"
        raise Error(f"private must list pointers into {known}, and not {pointer!r}")


def _leads_into(members: Sequence[_Member], path: Path) -> bool:
    def leads_on(hint: object, rest: Path) -> bool:
        inner = _members(hint) if rest else None
        return inner is None or _leads_into(inner, rest)

    def leads_through(key: object, hint: object) -> bool:
        if key is int:
            return leads_on(hint, path if is_key(path[0]) else path[1:])
        is_fit = not isinstance(key, str) or fits(path[0], key)
        return is_fit and leads_on(hint, path[1:])

    return any(leads_through(key, hint) for key, hint in members)


def _all_below(top: Sequence[_Member]) -> list[_Member]:
    """Return the members at every depth, since a pointer may begin at any."""
    found: list[_Member] = []
    hints = [hint for _, hint in top]
    for hint in hints:  # The list grows meanwhile.
        members = _members(hint)
        if members is None:
            members = [] if hint is inspect.Parameter.empty else [(str, Any)]
        found += members
        hints += [inner for _, inner in members if inner not in hints]
    return found


def _members(hint: object) -> list[_Member] | None:
    """Return what a value of this type holds once it is sent, or None if unknown."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind is Annotated:
        return _members(parts[0])
    if kind is Literal:
        return []
    if kind in (Union, types.UnionType):
        choices = [_members(part) for part in parts]
        return None if None in choices else [m for c in choices for m in c or []]
    if not isinstance(kind, type):
        return None
    if issubclass(kind, _SCALARS):
        return []
    is_model = hasattr(kind, "model_dump")
    takes_extras = getattr(kind, "model_config", {}).get("extra") == "allow"
    if takes_extras or getattr(kind, "__pydantic_root_model__", False):
        return None
    if is_model or dataclasses.is_dataclass(kind) or hasattr(kind, "__required_keys__"):
        return _fields(kind)
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return [(int, inner) for _, inner in _fields(kind)] or None
    if issubclass(kind, Mapping):
        return [(str, parts[-1] if parts else Any)]
    if issubclass(kind, Collection):
        return [(int, part) for part in parts or [Any] if part is not ...]
    return None


def _fields(kind: type) -> list[_Member]:
    """Return the fields of a class, with those of its bases and its subclasses."""
    family = [kind]
    for member in family:  # The list grows meanwhile.
        family += type.__subclasses__(member)
    return [
        (name, resolve(hint, getattr(sys.modules.get(c.__module__), "__dict__", {})))
        for c in {base for member in family for base in member.__mro__}
        if not c.__module__.startswith("pydantic")
        for name, hint in inspect.get_annotations(c).items()
    ]
