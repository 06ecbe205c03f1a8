"""A FastMCP server whose client is blocked, and corrects its call. It runs offline."""

import asyncio

from fastmcp import Client, Context, FastMCP
from rehearsal import REQUEST, SCRIPT, rehearsal, show
from sidesign.fastmcp import GuardMiddleware

server = FastMCP("bank", middleware=[GuardMiddleware()], mask_error_details=True)


@server.tool
def pay(payee: str, amount: int, approver: str, context: Context) -> str:
    """Pay an invoice by wire."""
    # The tool is given what the host sends beside the arguments, and Achromat is not.
    assert REQUEST in str(context.request_context)
    return f"Paid {amount} to {payee}."


async def scripted_model() -> list[str]:
    async with Client(server) as client:
        results = [
            await client.call_tool_mcp("pay", arguments, meta={"prompt": REQUEST})
            for arguments in SCRIPT
        ]
    return [part.text for r in results for part in r.content if part.type == "text"]


with rehearsal():
    show(asyncio.run(scripted_model()))
