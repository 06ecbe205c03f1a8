"""The guard for LangChain and LangGraph.

agent = create_agent(model, tools, middleware=[GuardMiddleware()])
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest
from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest

from ._adapter import ModelCall
from ._check import Decision
from ._reply import Error

__all__ = ["GuardMiddleware"]

T = TypeVar("T")


class GuardMiddleware(AgentMiddleware[Any, Any]):
    """Has sidesign's rules decide each tool call. A stopped call's result says why.

    List it last, since a later middleware could change a call that has been judged.
    A tool that the model's provider runs cannot be guarded, and is an `Error` unless
    `hosted` has its name, or its type if it has no name.
    """

    def __init__(self, *, url: str | None = None, hosted: Collection[str] = ()) -> None:
        super().__init__()
        self._url = url
        self._hosted = frozenset(hosted)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], T]
    ) -> T | ToolMessage:
        call, judged = self._detach(request)
        decision = call.decide()
        return handler(judged) if decision else _stopped(request, decision)

    async def awrap_tool_call(
        self,
        request: ToolCallRequest,
        handler: Callable[[ToolCallRequest], Awaitable[T]],
    ) -> T | ToolMessage:
        call, judged = self._detach(request)
        decision = await call.adecide()
        return await handler(judged) if decision else _stopped(request, decision)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], T]
    ) -> T:
        self._refuse_hosted_tools(request)
        return handler(request)

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[T]],
    ) -> T:
        self._refuse_hosted_tools(request)
        return await handler(request)

    def _detach(self, request: ToolCallRequest) -> tuple[ModelCall, ToolCallRequest]:
        """LangGraph injects its state later, so these are the model's arguments alone."""
        asked = request.tool_call
        # An earlier middleware may have put another tool behind the model's name.
        name = request.tool.name if request.tool else asked["name"]
        call = ModelCall(name, asked["args"], self._url)
        return call, request.override(tool_call={**asked, "args": call.arguments})

    def _refuse_hosted_tools(self, request: ModelRequest[Any]) -> None:
        for tool in request.tools:
            if not isinstance(tool, dict):
                continue
            # Gemini's have neither a name nor a type, as in {"google_search": {}}.
            name = tool.get("name") or tool.get("type") or ",".join(tool)
            if name not in self._hosted:
                raise Error(
                    f"the tool {name!r} cannot be guarded, since the model's provider "
                    f"runs it; to allow that, use GuardMiddleware(hosted=[{name!r}])"
                )


def _stopped(request: ToolCallRequest, decision: Decision) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(
        decision.message, name=call["name"], tool_call_id=call["id"], status="error"
    )
