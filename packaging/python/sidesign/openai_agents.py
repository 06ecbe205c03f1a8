"""The guard for OpenAI Agents.

agent = Agent(name="payer", tools=guard_tools(tools))
"""

from __future__ import annotations

import copy
import decimal
import json
from collections.abc import Iterable
from typing import Any

from agents import FunctionTool, Tool
from agents.tool_context import ToolContext

from ._adapter import ModelCall
from ._arguments import encode
from ._check import uncheckable
from ._reply import Error

__all__ = ["guard_tools"]


def guard_tools(tools: Iterable[Tool], *, url: str | None = None) -> list[Tool]:
    """Return copies of function tools, each call of which sidesign's rules decide.

    A stopped call's result says why. Any other kind of tool is an `Error`.
    """
    return [_guarded(tool, url) for tool in tools]


def _guarded(tool: Tool, url: str | None) -> FunctionTool:
    if not isinstance(tool, FunctionTool):
        name = getattr(tool, "name", None) or getattr(tool, "__name__", tool)
        raise Error(
            f"the tool {name!r} cannot be guarded, since it is no FunctionTool; "
            "to use it unguarded, write tools=[*guard_tools(others), that_tool]"
        )
    guarded = copy.copy(tool)
    invoke = guarded.on_invoke_tool

    # This stands outside the tool's error handler, which would add "Please try again".
    # An input guardrail would not do, since only some of the SDK's runners consult one.
    async def on_invoke_tool(context: ToolContext[Any], text: str) -> Any:
        arguments = _parse(text)
        if arguments is None:
            return uncheckable("its arguments are not a JSON object").message
        call = ModelCall(guarded.name, arguments, url)
        decision = await call.adecide()
        if not decision:
            return decision.message
        # The model's own text may repeat a key, which a tool could read another way.
        return await invoke(context, encode(call.arguments, ()))

    guarded.on_invoke_tool = on_invoke_tool
    return guarded


def _parse(text: str) -> dict[str, object] | None:
    try:
        arguments = json.loads(text or "{}", parse_float=decimal.Decimal)
    except (ValueError, ArithmeticError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None
