"""Calls the authority's seven tools with the official Python SDK for MCP.

usage: mcp_client.py MODE stdio IDENTITY | MODE http URL
MODE is the SDK's: auto or legacy. Over HTTP the token is in TOKEN.
It prints the protocol's version, and then a line for each call.
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def server(transport, where):
    if transport == "stdio":
        return StdioServerParameters(command="sequester", args=["mcp", "--identity", where])
    headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
    return streamable_http_client(where, http_client=httpx2.AsyncClient(headers=headers, timeout=60))


async def main(mode, transport, where):
    async with Client(server(transport, where), mode=mode) as client:
        print(client.protocol_version)
        print(*sorted(tool.name for tool in (await client.list_tools()).tools))

        async def call(tool, shown=None, **arguments):
            result = await client.call_tool(tool, arguments)
            answer = result.structured_content
            assert answer == json.loads(result.content[0].text), result
            outcome = "error" if result.is_error else "allowed" if answer["allowed"] else "denied"
            print(tool, outcome, answer["reason"], *([answer[shown]] if shown else []))
            return answer

        await call("identity_whoami", "name")
        await call("identity_whoami", actor="another")
        await call("memory_put", namespace="travel", content="靠窗 <seat>")
        await call("memory_get", "content", namespace="travel")
        await call("memory_get", namespace="health")
        for _ in range(2):
            await call("permission_check", "remaining", scope="pay", params={"amount": 60.1, "currency": "USD"})
        minted = await call("cap_mint", scope="memory:read:travel", ttl=60)
        await call("cap_revoke", cap_id=minted["cap_id"])
        await call("audit_append", event={"booked": "from Python"})


asyncio.run(main(*sys.argv[1:]))
