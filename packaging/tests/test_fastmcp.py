"""Under FastMCP, a tool gets what it injects and Achromat does not."""

from __future__ import annotations

import asyncio

import fastmcp
import pytest
from fastmcp.dependencies import Depends
from sidesign import Sandbox
from support import TALK, guarded, judged


def test_the_context_and_dependencies_are_left_out(box: Sandbox) -> None:
    server = fastmcp.FastMCP("bank")

    @guarded
    async def pay(
        amount: int, ctx: fastmcp.Context, session: str = Depends(lambda: TALK)
    ) -> str:
        return f"{ctx.fastmcp.name}: {session}"

    async def main() -> None:
        async with fastmcp.Client(server) as client:
            assert (
                await client.call_tool("pay", {"amount": 5})
            ).data == f"bank: {TALK}"
            assert judged(box) == {"amount": 5}
            with pytest.raises(
                fastmcp.exceptions.ToolError, match="Ask the controller"
            ):
                await client.call_tool("pay", {"amount": 5000})

    server.tool(pay)
    asyncio.run(main())
