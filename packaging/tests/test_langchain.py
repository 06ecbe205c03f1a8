"""Under LangChain and LangGraph, a tool gets what they inject and Achromat does not."""

from __future__ import annotations

import asyncio
import functools
import sys
from typing import Annotated, Any

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.callbacks import CallbackManagerForToolRun
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolNode
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from sidesign import Blocked, Error, Sandbox, guard
from sidesign.langchain import GuardMiddleware
from support import SOURCE, TALK, WIRE_TASK, guarded, judged, run

Messages = Annotated[list[Any], InjectedState("messages")]


def run_graph(pay: BaseTool, amount: int) -> str:
    return run_node(ToolNode([pay]), pay.name, amount)


def run_node(node: ToolNode, name: str, amount: int) -> str:
    graph = StateGraph(MessagesState)
    graph.add_node("tools", node).add_edge(START, "tools")
    call = {"name": name, "args": {"amount": amount}, "id": "call-1"}
    state: Any = {"messages": [HumanMessage(TALK), AIMessage("", tool_calls=[call])]}
    running = graph.compile(store=InMemoryStore()).ainvoke(state, {"tags": [TALK]})
    return str(asyncio.run(running)["messages"][-1].content)


@guarded
def with_state(amount: int, state: Annotated[dict[str, Any], InjectedState]) -> Any:
    return state["messages"][0].content


@guarded
async def with_a_field(amount: int, messages: Messages) -> Any:
    return messages[0].content


@guarded
def with_runtime(amount: int, runtime: ToolRuntime[None, Any]) -> Any:
    return runtime.state["messages"][0].content


@guarded
async def with_config(amount: int, config: RunnableConfig) -> Any:
    return config["tags"][0]


@guarded
def with_the_rest(
    amount: int,
    store: Annotated[BaseStore, InjectedStore()],
    call_id: Annotated[str, InjectedToolCallId],
    callbacks: Any = None,
) -> Any:
    assert isinstance(store, InMemoryStore) and call_id == "call-1"
    return callbacks.tags[0]


@pytest.mark.parametrize(
    "function", [with_state, with_a_field, with_runtime, with_config, with_the_rest]
)
def test_langgraph(box: Sandbox, function: Any) -> None:
    pay = tool(description="Pay an invoice.")(function)
    assert run_graph(pay, 5) == TALK
    assert judged(box) == {"amount": 5}
    with pytest.raises(Blocked, match="Ask the controller"):
        run_graph(pay, 5000)
    assert TALK not in str(box.calls())


def test_a_langchain_tool_class(box: Sandbox) -> None:
    class Pay(BaseTool):
        name: str = "pay"
        description: str = "Pay an invoice."

        @guarded
        def _run(
            self, amount: int, run_manager: CallbackManagerForToolRun | None = None
        ) -> bool:
            return run_manager is not None

    assert Pay().invoke({"amount": 5}) is True
    assert judged(box) == {"amount": 5}


def test_a_partial_is_a_langchain_tool(box: Sandbox) -> None:
    def pay(account: str, amount: int, messages: Messages) -> str:
        """Pay an invoice."""
        return account

    assert run_graph(tool(guarded(functools.partial(pay, "rent"))), 5) == "rent"
    assert judged(box) == {"account": "rent", "amount": 5}


def test_a_frameworks_name_alone_hides_nothing(box: Sandbox) -> None:
    guarded(lambda state, config, runtime, run_manager, ctx: 0)(1, 2, 3, 4, 5)
    assert list(judged(box)) == ["state", "config", "runtime", "run_manager", "ctx"]


def test_a_conversation_stays_where_no_hint_can_be_resolved(box: Sandbox) -> None:
    class Local(dict[str, object]): ...

    @guarded
    def pay(amount: int, state: Annotated[Local, InjectedState]) -> None: ...

    pay(5, Local(note=TALK))
    assert judged(box) == {"amount": 5}
    with pytest.raises(Blocked, match="'state' .* HumanMessage .* context"):
        guarded(lambda state: 0)({"messages": [HumanMessage(TALK)]})
    assert TALK not in str(box.calls())


def test_a_pointer_beside_an_injected_parameter() -> None:
    guard(domain="fintech", task=WIRE_TASK, private=["/runtime"])(with_runtime)
    with pytest.raises(Error, match="and not '/iban'"):
        guard(domain="fintech", task=WIRE_TASK, private=["/iban"])(with_state)


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools: object, **options: object) -> ScriptedModel:
        return self


def run_agent(how: str, tools: list[Any], guarding: GuardMiddleware) -> list[str]:
    """Have a model pay 5000 and then 5, and return the results that it is given."""
    calls = [{"name": "pay", "args": {"amount": n}, "id": str(n)} for n in (5000, 5)]
    turns = [*(AIMessage("", tool_calls=[call]) for call in calls), AIMessage("done")]
    model = ScriptedModel(messages=iter(turns))
    agent = create_agent(model, tools, middleware=[guarding])
    state: Any = {"messages": [TALK]}
    if how == "stream":
        *_, end = agent.stream(state, stream_mode="values")
    else:
        end = (
            agent.invoke(state) if how == "sync" else asyncio.run(agent.ainvoke(state))
        )
    assert end["messages"][-1].content == "done"
    return [message.content for message in end["messages"] if message.type == "tool"]


def paying(paid: list[int], how: str = "sync") -> BaseTool:
    def pay(amount: int, messages: Messages) -> Any:
        paid.append(amount)
        return messages[0].content

    async def pay_later(amount: int, messages: Messages) -> Any:
        return pay(amount, messages)

    return tool("pay", description="Pay.")(pay_later if how == "async" else pay)


@pytest.mark.parametrize("how", ["sync", "async", "stream"])
def test_the_middleware_returns_a_block_and_the_run_goes_on(
    ruled: Sandbox, how: str
) -> None:
    paid: list[int] = []
    stopped, result = run_agent(how, [paying(paid, how)], GuardMiddleware())
    assert "Ask the controller" in stopped and "try again" not in stopped.lower()
    assert (result, paid) == (TALK, [5])
    assert judged(ruled) == {"amount": 5} and TALK not in str(ruled.calls())


def test_the_middleware_stops_what_gets_no_decision(
    box: Sandbox, caplog: pytest.LogCaptureFixture
) -> None:
    paid: list[int] = []
    for url in ["http://127.0.0.1:1", box.url]:
        for result in run_agent("sync", [paying(paid)], GuardMiddleware(url=url)):
            assert "has not run" in result and "try again" not in result.lower()
    assert paid == [] and "SIDESIGN_RULES_FILE" in caplog.text


@pytest.mark.parametrize("how", ["sync", "async"])
def test_a_hosted_tool_must_be_named(ruled: Sandbox, how: str) -> None:
    tools = [paying([]), {"type": "web_search"}]
    with pytest.raises(Error, match="'web_search' cannot be guarded"):
        run_agent(how, tools, GuardMiddleware())
    assert run_agent(how, tools, GuardMiddleware(hosted=["web_search"]))[1] == TALK


def test_the_middleware_serves_a_tool_node(ruled: Sandbox) -> None:
    guarding = GuardMiddleware()
    node = ToolNode(
        [paying([])],
        wrap_tool_call=guarding.wrap_tool_call,
        awrap_tool_call=guarding.awrap_tool_call,
    )
    assert "Ask the controller" in run_node(node, "pay", 5000)
    assert run_node(node, "pay", 5) == TALK
    assert TALK not in str(ruled.calls())


def test_the_walkthrough_prints_what_its_page_shows() -> None:
    page = (SOURCE / "docs/frameworks.md").read_text(encoding="utf-8")
    console = page.split("```console\n$ python ")[1].split("```")[0]
    example, shown = console.split("\n", 1)
    assert run(sys.executable, example, cwd=SOURCE) == shown
    rules = page.split("```toml\n")[1].split("```")[0]
    assert rules in (SOURCE / example).with_name("rules.toml").read_text("utf-8")
