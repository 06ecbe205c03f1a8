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
    return "".join(filter(str.isalnum, name)).lower()


def parse(pointer: str) -> Path:
    is_pointer = (
        re.fullmatch(r"(/([^/~,;|?]|~[01])+)+", pointer) and " /" not in pointer
    )
    if not is_pointer or re.search(r"[^/.\[]\*|\*[^/.\]]", pointer):
        raise Error(
            'private must be a list of pointers, such as ["/payee", "/cards/*/number"], '
            f"in which * is a whole key, and {pointer!r} is not one"
        )
    parts = re.sub("~[01]", "", pointer).split("/")[1:]
    return tuple(part if part == "*" else fold(part) for part in parts)


def fits(part: str, key: str) -> bool:
    return part in ("*", fold(key))


def is_key(part: str) -> bool:
    """Only before a key may a level be left out."""
    return part != "*" and not part.isdigit()


@dataclass(frozen=True)
class Place:
    """How far the pointers have come, at one value of a call."""

    remainders: frozenset[Path] = frozenset()
    anywhere: frozenset[Path] = frozenset()
    """The pointers that may begin at any depth."""

    @classmethod
    def top(cls, private: Sequence[str]) -> Place:
        paths = frozenset(map(parse, private))
        return cls(paths, frozenset(path for path in paths if is_key(path[0])))

    @property
    def is_private(self) -> bool:
        return () in self.remainders

    def below(self, key: str | int) -> Place:
        """A pointer may leave a list's index out."""
        paths = self.anywhere | self.remainders
        remainders = {path[1:] for path in paths if fits(path[0], str(key))}
        if isinstance(key, int):
            remainders |= {path for path in self.remainders if is_key(path[0])}
        return Place(frozenset(remainders), self.anywhere)
