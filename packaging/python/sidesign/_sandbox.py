"""A proxy with the offline services behind it, and the calls that steer them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ._address import sandboxes
from ._process import lasting, running
from ._proxy import Proxy
from ._reply import Error
from ._rules import Rules, rules_setting

Route = Literal["recall", "calibrate", "next_lesson"]


@dataclass(frozen=True)
class Call:
    """A call that reached the sandbox."""

    route: Route
    request: Any
    """The JSON body, or a string if it was not JSON."""
    status: int
    """The reply's status, or 0 for a reset connection."""


class Sandbox(Proxy):
    """A running sandbox. Get one from `sandbox`, or the fixture `sidesign_sandbox`."""

    def reset(self) -> None:
        """Forget lessons, rules, faults and calls, and all that the proxy has learned."""
        self._ask("/sandbox/reset", {})

    def add_lesson(
        self,
        *,
        domain: str,
        tool: str,
        task_description: str,
        compliant_arguments: Mapping[str, object],
        steering_directive: str | None = None,
        paraphrases: Sequence[str] | None = None,
    ) -> str:
        """Add an approved lesson, and return its id. Paraphrases hit at the semantic tier."""
        lesson = {
            "domain": domain,
            "tool": tool,
            "task_description": task_description,
            "compliant_arguments": dict(compliant_arguments),
            "steering_directive": steering_directive,
            "paraphrases": paraphrases,
        }
        return str(self._ask("/sandbox/lessons", lesson)["lesson_id"])

    def add_rule(
        self,
        *,
        domain: str,
        tool: str,
        steering_directive: str,
        when: Mapping[str, object] | None = None,
        matches: Mapping[str, str] | None = None,
        above: Mapping[str, float] | None = None,
    ) -> None:
        """Have calibrate say BLOCK when the value at each JSON Pointer meets its test.

        It must equal its `when`, match its expression and be above its number.
        """
        rule = {
            "domain": domain,
            "tool": tool,
            "when": None if when is None else dict(when),
            "matches": None if matches is None else dict(matches),
            "above": None if above is None else dict(above),
            "steering_directive": steering_directive,
        }
        self._ask("/sandbox/rules", rule)

    def add_fault(
        self,
        route: Route,
        fault: str | None = None,
        *,
        delay_ms: int | None = None,
        times: int = 1,
        retry_after: int | None = None,
    ) -> None:
        """Have the route's next calls fail, or be slow, or both.

        `fault` is "html_502", "reset", "budget_exhausted" or an error code of the route.
        On "calibrate" it can also be "receipt_invalid", "receipt_absent" or
        "policy_errored".
        """
        body = {"route": route, "fault": fault, "delay_ms": delay_ms, "times": times}
        self._ask("/sandbox/faults", {**body, "retry_after": retry_after})

    def calls(self, route: Route | None = None) -> list[Call]:
        """Return the calls since the last reset, oldest first: all, or one route's."""
        return [
            Call(call["route"], call["request"], call["status"])
            for call in self._ask("/sandbox/calls")["calls"]
            if route in (None, call["route"])
        ]

    def _ask(self, path: str, body: Mapping[str, object] | None = None) -> Any:
        if body is not None:
            body = {name: value for name, value in body.items() if value is not None}
        reply = self.request(path, body)
        if reply.status == 400:
            raise Error(f"{path}: {reply.json()['error']}")
        if reply.status != 200:
            reason = reply.body.decode(errors="replace").strip()
            raise Error(f"{path} answered {reply.status}: {reason}")
        return reply.json()


@lasting
def sandbox(
    *,
    rules: Rules | None = None,
    quotas: bool = False,
    settings: Mapping[str, str] | None = None,
) -> Iterator[Sandbox]:
    """Run a proxy on a free port, with offline services and throwaway keys.

    Its only settings are `rules` and `settings`: those in the environment are meant for
    a real proxy. `quotas` gives the services the real ones' limits. While it is open,
    this process's guarded calls and checks go to it, unless they name a `url`.
    """
    own = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("SIDESIGN_")
        and name not in ("ACHROMAT_AGENT_KEY_FILE", "ACHROMAT_REF")
    }
    flags = ["--sandbox", "--quotas"] if quotas else ["--sandbox"]
    with running(flags, {**own, **(settings or {}), **rules_setting(rules)}) as environ:
        started = Sandbox(environ)
        # This waits for the key's registration, which would slow a test's first call.
        started.request("/api/v1/agents/me")
        with sandboxes.holding(started.url):
            yield started
