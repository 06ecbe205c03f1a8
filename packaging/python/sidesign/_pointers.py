"""Which values the `private` pointers fit, as sidesign reads them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ._reply import Error

Path = tuple[str, ...]
"""A pointer's parts, each of them folded."""


def fold(name: str) -> str:
    """Drop what a pointer disregards, so that payee_name is payeeName."""
    return name.lower().replace("_", "").replace("-", "")


def parse(pointer: str) -> Path:
    is_several = re.search(r"[,\s]/", pointer)
    if is_several or not re.fullmatch(r"(/([^/~]|~[01])+)+", pointer):
        raise Error(
            'private must be a list of pointers, such as ["/payee", "/card/number"], '
            f"and {pointer!r} is not one"
        )
    parts = pointer.split("/")[1:]
    return tuple(fold(part.replace("~1", "/").replace("~0", "~")) for part in parts)


def fits(part: str, key: str) -> bool:
    """Tell whether a pointer's part, in which * is any text, fits a key."""
    first, *pieces = part.split("*")
    rest = fold(key)
    if not pieces:
        return rest == first
    if not rest.startswith(first):
        return False
    rest = rest[len(first) :]
    for piece in filter(None, pieces[:-1]):
        _, found, rest = rest.partition(piece)
        if not found:
            return False
    return rest.endswith(pieces[-1])


@dataclass(frozen=True)
class Place:
    """How far the pointers have come, at one value of a call."""

    pointers: frozenset[Path]
    remainders: frozenset[Path] = frozenset()

    @classmethod
    def top(cls, private: Sequence[str]) -> Place:
        return cls(frozenset(map(parse, private)))

    @property
    def is_private(self) -> bool:
        return () in self.remainders

    def below(self, key: str | int) -> Place:
        """A pointer may begin at any depth, and may leave a list's index out."""
        paths = self.pointers | self.remainders
        remainders = {path[1:] for path in paths if fits(path[0], str(key))}
        if isinstance(key, int):
            remainders |= {path for path in self.remainders if not path[0].isdigit()}
        return Place(self.pointers, frozenset(remainders))
