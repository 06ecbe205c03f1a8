"""Under OpenAI Agents, a tool gets what it injects and Achromat does not."""

from __future__ import annotations

import asyncio

import agents
from agents.tool_context import ToolContext
from sidesign import Sandbox
from support import TALK, guarded, judged


def test_the_runs_context_is_left_out(box: Sandbox) -> None:
    def pay(run: agents.RunContextWrapper[str], amount: int) -> object:
        return run.context

    async def pay_later(run: ToolContext[str], amount: int) -> object:
        return run.context

    async def call(pay: agents.FunctionTool, amount: int) -> object:
        text = f'{{"amount": {amount}}}'
        run = ToolContext(TALK, tool_name="pay", tool_call_id="1", tool_arguments=text)
        return await pay.on_invoke_tool(run, text)

    for function in [pay, pay_later]:
        paying = agents.function_tool(guarded(function))
        assert list(paying.params_json_schema["properties"]) == ["amount"]
        assert asyncio.run(call(paying, 5)) == TALK
        assert judged(box) == {"amount": 5}
        assert "Ask the controller" in str(asyncio.run(call(paying, 5000)))
    assert TALK not in str(box.calls())
