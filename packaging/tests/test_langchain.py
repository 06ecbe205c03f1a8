"""Under LangChain and LangGraph, a tool gets what they inject and Achromat does not."""

from __future__ import annotations

import asyncio
import functools
from typing import Annotated, Any

import pytest
from langchain.tools import ToolRuntime
from langchain_core.callbacks import CallbackManagerForToolRun
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolCallId, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, InjectedStore, ToolNode
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from sidesign import Blocked, Error, Sandbox, guard
from support import TALK, WIRE_TASK, guarded, judged

Messages = Annotated[list[Any], InjectedState("messages")]


def run_graph(pay: BaseTool, amount: int) -> str:
    graph = StateGraph(MessagesState)
    graph.add_node("tools", ToolNode([pay])).add_edge(START, "tools")
    call = {"name": pay.name, "args": {"amount": amount}, "id": "call-1"}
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
