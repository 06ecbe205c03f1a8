"""Under FastMCP, a tool gets what it injects and Achromat does not."""

from __future__ import annotations

import asyncio
from typing import Any

import fastmcp
import pytest
from fastmcp.dependencies import Depends
from sidesign import Sandbox
from sidesign.fastmcp import GuardMiddleware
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


def call(server: fastmcp.FastMCP, amount: int) -> tuple[bool, str]:
    async def main() -> tuple[bool, str]:
        async with fastmcp.Client(server) as client:
            result = await client.call_tool_mcp("pay", {"amount": amount})
            return result.isError, result.content[0].text

    return asyncio.run(main())


def pay_now(amount: int, session: str = Depends(lambda: TALK)) -> str:
    return session


async def pay_later(amount: int, session: str = Depends(lambda: TALK)) -> str:
    return session


def pay_in_steps(amount: int, session: str = Depends(lambda: TALK)) -> Any:
    yield session


def bank(function: Any, url: str | None = None) -> fastmcp.FastMCP:
    server = fastmcp.FastMCP(
        "bank", middleware=[GuardMiddleware(url=url)], mask_error_details=True
    )
    server.tool(function, name="pay")
    return server


@pytest.mark.parametrize("function", [pay_now, pay_later, pay_in_steps])
def test_a_stopped_call_is_the_tools_result(ruled: Sandbox, function: Any) -> None:
    outer = fastmcp.FastMCP("outer", mask_error_details=True)
    outer.mount(bank(function))
    for server in [bank(function), outer]:
        is_error, text = call(server, 5)
        assert not is_error and TALK in text
        assert judged(ruled) == {"amount": 5}
        is_error, text = call(server, 5000)
        assert (
            is_error
            and "Ask the controller" in text
            and "try again" not in text.lower()
        )
    assert TALK not in str(ruled.calls())


def test_no_answer_stops_the_call() -> None:
    is_error, text = call(bank(pay_now, "http://127.0.0.1:1"), 5)
    assert is_error and "has not run" in text
