"""The guard for a FastMCP server.

server = FastMCP("bank", middleware=[GuardMiddleware()])
"""

from __future__ import annotations

from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools.tool import ToolResult
from mcp.types import CallToolRequestParams

from ._adapter import ModelCall

__all__ = ["GuardMiddleware"]


class GuardMiddleware(Middleware):
    """Has sidesign's rules decide each tool call. A stopped call's result says why.

    Add it last, since a later middleware could change a call that has been judged.
    """

    def __init__(self, *, url: str | None = None) -> None:
        self._url = url

    async def on_call_tool(
        self,
        context: MiddlewareContext[CallToolRequestParams],
        call_next: CallNext[CallToolRequestParams, ToolResult],
    ) -> ToolResult:
        asked = context.message
        call = ModelCall(asked.name, asked.arguments or {}, self._url)
        decision = await call.adecide()
        if not decision:
            # The client gets a result with isError, which mask_error_details leaves whole.
            raise ToolError(decision.message)
        judged = asked.model_copy(update={"arguments": call.arguments})
        return await call_next(context.copy(message=judged))
