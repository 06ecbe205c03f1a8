"""Which sidesign a check goes to."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from urllib.parse import urlsplit

from ._reply import Error

# The open sandboxes, oldest first. A context variable would not do, since frameworks
# run tools on threads of their own, whose calls would then reach the real sidesign.
_sandboxes: list[str] = []


def address(url: str | None) -> str:
    newest_sandbox = next(reversed(_sandboxes.copy()), None)
    url = url or newest_sandbox or os.environ.get("ACHROMAT_BASE_URL")
    url = url or "http://127.0.0.1:8642"
    host = urlsplit(url).hostname
    if not host or ".achromat.ai." in f".{host}.":
        # Achromat itself would be sent the values before any is masked.
        raise Error("url or ACHROMAT_BASE_URL must be sidesign's http(s):// address")
    return url


@contextlib.contextmanager
def leading_to(sandbox_url: str) -> Iterator[None]:
    _sandboxes.append(sandbox_url)
    try:
        yield
    finally:
        stop_leading_to(sandbox_url)


def stop_leading_to(sandbox_url: str) -> None:
    with contextlib.suppress(ValueError):
        _sandboxes.remove(sandbox_url)
