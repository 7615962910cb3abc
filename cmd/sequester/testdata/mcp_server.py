"""An MCP server on the official SDK, for a bot: mcp_server.py PORT. It needs a token."""

import hashlib
import os
import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("calendar")


@server.tool()
def whose() -> str:
    """Names the token without telling it."""
    return hashlib.sha256(os.environ["CALENDAR_TOKEN"].encode()).hexdigest()


server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
