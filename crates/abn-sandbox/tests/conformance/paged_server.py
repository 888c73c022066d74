"""An MCP server with awkward manners: stray output, pings, pages, late and huge answers."""

import json
import sys
from typing import Any


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


print("starting up", flush=True)
held: list[int] = []
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    name = params.get("name")
    if method == "initialize":
        send(id=request["id"], result={"protocolVersion": "2024-11-05"})
    elif method == "tools/list":
        send(method="notifications/message", params={})
        send(id=request["id"], method="ping")
        assert json.loads(input())["result"] == {}
        page = int(params.get("cursor", 0))
        more = {"nextCursor": str(page + 1)} if page < 2 else {}
        send(id=request["id"], result={"tools": [{"name": f"t{page}", "inputSchema": {}}], **more})
    elif name == "slow":
        held.append(request["id"])
    elif name == "echo":
        while held:
            send(id=held.pop(), result={"content": [{"type": "text", "text": "late"}]})
        send(id=request["id"], result={"content": [{"type": "text", **params["arguments"]}]})
    elif name == "huge":
        print("x" * (17 << 20), flush=True)
    elif name == "crash":
        sys.exit("lost my database")
    elif name:
        send(id=request["id"], error={"code": -32602, "message": "no such tool"})
