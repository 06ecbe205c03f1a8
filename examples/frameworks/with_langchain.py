"""A LangChain agent that is blocked, and corrects its call. It runs offline."""

from typing import Any

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from rehearsal import REQUEST, SCRIPT, rehearsal, show
from sidesign.langchain import GuardMiddleware


@tool
def pay(payee: str, amount: int, approver: str, runtime: ToolRuntime[None, Any]) -> str:
    """Pay an invoice by wire."""
    # The tool is given the whole conversation, and Achromat is not.
    assert runtime.state["messages"][0].content == REQUEST
    return f"Paid {amount} to {payee}."


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools: object, **options: object) -> "ScriptedModel":
        return self


turns = [
    AIMessage("", tool_calls=[{"name": "pay", "args": arguments, "id": str(turn)}])
    for turn, arguments in enumerate(SCRIPT)
]
model = ScriptedModel(messages=iter([*turns, AIMessage("The invoice is paid.")]))

with rehearsal():
    agent = create_agent(model, [pay], middleware=[GuardMiddleware()])
    messages = agent.invoke({"messages": [REQUEST]})["messages"]
    show([message.text for message in messages if isinstance(message, ToolMessage)])
