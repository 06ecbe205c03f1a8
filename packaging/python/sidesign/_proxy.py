"""A proxy that lasts as long as a `with` or `async with` block."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator, Mapping

from ._address import proxies_with_rules
from ._process import lasting, running
from ._reply import Reply, send
from ._rules import Rules, rules_setting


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
def start(
    *, rules: Rules | None = None, settings: Mapping[str, str] | None = None
) -> Iterator[Proxy]:
    """Run a proxy to the real services on a free port.

    It reads its settings from the environment, with `settings` laid over it, and
    uses your keys. A first start registers an identity.

    With `rules`, this process's guarded calls and checks go to it, unless they name
    a `url` or a sandbox is open.
    """
    given = {**os.environ, **(settings or {}), **rules_setting(rules)}
    with running([], given) as environ, contextlib.ExitStack() as redirection:
        started = Proxy(environ)
        if rules is not None:
            redirection.enter_context(proxies_with_rules.holding(started.url))
        yield started
