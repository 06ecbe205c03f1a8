"""A proxy that lasts as long as a `with` or `async with` block."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping

from ._process import lasting, running
from ._reply import Reply, send


class Proxy:
    """A running proxy. Get one from `start`."""

    url: str
    """The base URL for Achromat, such as http://127.0.0.1:40123."""

    aigent_url: str
    """The base URL for AIgent Sphere."""

    mcp_url: str
    """The MCP tools, over Streamable HTTP."""

    environ: Mapping[str, str]
    """The whole environment for an agent's process, as `sidesign run` would give it."""

    environ_changes: Mapping[str, str | None]
    """Where `environ` differed from our own at the start. None stands for unset."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.environ_changes = {
            name: environ.get(name)
            for name in {*os.environ, *environ}
            if environ.get(name) != os.environ.get(name)
        }
        self.url = environ["ACHROMAT_BASE_URL"]
        self.aigent_url = environ["AIGENT_BASE_URL"]
        self.mcp_url = f"{self.url}/sidesign/mcp"

    def request(
        self,
        path: str,
        body: Mapping[str, object] | None = None,
        *,
        timeout: float = 90,
    ) -> Reply:
        """POST the body as JSON, or GET if there is none. No status raises an error."""
        text = None if body is None else json.dumps(dict(body), allow_nan=False)
        return send(self.url, path, text, timeout)


@lasting
def start(*, settings: Mapping[str, str] | None = None) -> Iterator[Proxy]:
    """Run a proxy to the real services on a free port.

    It reads its settings from the environment, with `settings` laid over it, and
    uses your keys. A first start registers an identity.
    """
    with running([], {**os.environ, **(settings or {})}) as environ:
        yield Proxy(environ)
