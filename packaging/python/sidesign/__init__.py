"""Run sidesign, the signing sidecar, from Python.

    with sidesign.start() as proxy:      # the real services, with your keys
        ...
    with sidesign.sandbox() as sandbox:  # offline, with throwaway keys
        ...

Under pytest, the fixture `sidesign_sandbox` gives each test a clean sandbox.
"""

from ._process import program
from ._proxy import Proxy, start
from ._reply import Error, Reply
from ._sandbox import Call, Route, Sandbox, sandbox

__all__ = [
    "Call",
    "Error",
    "Proxy",
    "Reply",
    "Route",
    "Sandbox",
    "program",
    "sandbox",
    "start",
]
