"""Use sidesign, the signing sidecar, from Python.

    @sidesign.guard(domain="fintech", task="Pay a supplier's invoice by wire")
    def dispatch_wire(amount: int, payee: str) -> str:  # runs only on a verified ALLOW
        ...
    with sidesign.start() as proxy:      # the real services, with your keys
        ...
    with sidesign.sandbox() as sandbox:  # offline, with throwaway keys
        ...

The modules `sidesign.langchain`, `sidesign.openai_agents` and `sidesign.fastmcp` guard
all of an agent's tools by the rules given to `start(rules=…)`.

Under pytest, the fixture `sidesign_sandbox` gives each test a clean sandbox.
"""

from ._check import Decision, acheck, check
from ._guard import Blocked, Unavailable, guard
from ._process import program
from ._proxy import Proxy, start
from ._reply import Error, Reply
from ._sandbox import Call, Route, Sandbox, sandbox

__all__ = [
    "Blocked",
    "Call",
    "Decision",
    "Error",
    "Proxy",
    "Reply",
    "Route",
    "Sandbox",
    "Unavailable",
    "acheck",
    "check",
    "guard",
    "program",
    "sandbox",
    "start",
]
