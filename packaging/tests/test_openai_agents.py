"""Under OpenAI Agents, a tool gets what it injects and Achromat does not."""

from __future__ import annotations

import asyncio

import agents
import pytest
from agents.tool_context import ToolContext
from sidesign import Error, Sandbox
from sidesign.openai_agents import guard_tools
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


def invoke(tool: agents.Tool, text: str) -> str:
    assert isinstance(tool, agents.FunctionTool)
    run = ToolContext(TALK, tool_name=tool.name, tool_call_id="1", tool_arguments=text)

    async def call() -> object:
        return await tool.on_invoke_tool(run, text)

    return str(asyncio.run(call()))


def test_a_stopped_call_is_the_tools_result(ruled: Sandbox) -> None:
    def pay(run: ToolContext[str], amount: int) -> object:
        return run.context

    async def pay_later(run: ToolContext[str], amount: int) -> object:
        return run.context

    for function in [pay, pay_later]:
        original = agents.function_tool(function, name_override="pay")
        [paying] = guard_tools([original])
        [cut_off] = guard_tools([original], url="http://127.0.0.1:1")
        assert invoke(paying, '{"amount": 5}') == TALK
        assert judged(ruled) == {"amount": 5}
        for tool, text, reason in [
            (paying, '{"amount": 5000}', "Ask the controller"),
            (paying, '{"amount": ', "not a JSON object"),
            (paying, "[5]", "not a JSON object"),
            (cut_off, '{"amount": 5}', "is sidesign running?"),
        ]:
            result = invoke(tool, text)
            assert reason in result and "try again" not in result.lower()
        assert invoke(original, '{"amount": 5000}') == TALK
    assert TALK not in str(ruled.calls())


def test_a_tool_reads_the_text_that_was_judged(ruled: Sandbox) -> None:
    async def echo(run: object, text: str) -> str:
        return text

    [paying] = guard_tools([agents.FunctionTool("pay", "Pay.", {}, echo)])
    text = '{"amount": 5000, "amount": 0.10000000000000000001}'
    assert invoke(paying, text) == '{"amount":0.10000000000000000001}'


def test_a_hosted_tool_is_refused() -> None:
    with pytest.raises(Error, match="'web_search' cannot be guarded"):
        guard_tools([agents.WebSearchTool()])
