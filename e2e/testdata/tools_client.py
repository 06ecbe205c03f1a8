"""Uses sidesign's MCP tools through the official Python SDK, and prints what it sees.

Usage: tools_client.py REVISION (URL | COMMAND...)
"""

import asyncio
import os
import sys
from contextlib import AsyncExitStack

from mcp import ClientSession, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


async def use(session: ClientSession) -> None:
    print("revision", (await session.initialize()).protocolVersion)
    print("tools", *(tool.name for tool in (await session.list_tools()).tools))
    for domain in ("fintech", "cooking"):
        call = {
            "domain": domain,
            "tool_name": "send_wire",
            "task_description": "Pay the supplier by wire",
            "arguments": {"approval": "[UNVERIFIED_STATE]"},
        }
        result = await session.call_tool("achromat_calibrate", call)
        reply = result.structuredContent or {}
        outcome = "failure" if result.isError else "result"
        print(outcome, reply.get("verdict") or reply["code"])


async def main(revision: str, server: str, *args: str) -> None:
    # The SDK has no other way to ask for an older revision.
    types.LATEST_PROTOCOL_VERSION = revision
    async with AsyncExitStack() as stack:
        if args:
            command = StdioServerParameters(
                command=server, args=list(args), env=dict(os.environ)
            )
            read, write = await stack.enter_async_context(stdio_client(command))
        else:
            transport = streamable_http_client(server)
            read, write, _ = await stack.enter_async_context(transport)
        await use(await stack.enter_async_context(ClientSession(read, write)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
