"""Which sidesign a check goes to."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from urllib.parse import urlsplit

from ._reply import Error


class Addresses:
    """The addresses of one kind that are open.

    A context variable would not do, since frameworks run tools on threads of their
    own, whose calls would then reach the real sidesign.
    """

    def __init__(self) -> None:
        self._urls: list[str] = []

    def newest(self) -> str | None:
        return next(reversed(self._urls.copy()), None)

    @contextlib.contextmanager
    def holding(self, url: str) -> Iterator[None]:
        self._urls.append(url)
        try:
            yield
        finally:
            self.drop(url)

    def drop(self, url: str) -> None:
        with contextlib.suppress(ValueError):
            self._urls.remove(url)


sandboxes = Addresses()
proxies_with_rules = Addresses()
fixtures = Addresses()
"""The running test's sandbox. The environment leads to it, and no proxy comes first."""


def address(url: str | None) -> str:
    proxy = None if fixtures.newest() else proxies_with_rules.newest()
    url = url or sandboxes.newest() or proxy or os.environ.get("ACHROMAT_BASE_URL")
    url = url or "http://127.0.0.1:8642"
    host = urlsplit(url).hostname
    if not host or ".achromat.ai." in f".{host}.":
        # Achromat itself would be sent the values before any is masked.
        raise Error("url or ACHROMAT_BASE_URL must be sidesign's http(s):// address")
    return url
