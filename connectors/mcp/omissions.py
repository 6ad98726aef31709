"""What servers commonly leave out. The SDK would refuse the whole answer for it."""

from typing import Any

from mcp.client import MCPMessage, SendNext

_PARTS_OF_A_RESULT = {"content", "structuredContent", "isError", "_meta", "resultType"}


async def fill_in(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    result = await call_next(message)
    # With any other part, such as `error`, it may not mean a success.
    is_a_result = message.method == "tools/call" and result.keys() <= _PARTS_OF_A_RESULT
    if is_a_result and result.get("content") is None:
        result["content"] = []
    if message.method == "tools/list":
        for tool in result.get("tools") or ():
            tool["inputSchema"] = _of_an_object(tool.get("inputSchema") or {})
    return result


def _of_an_object(schema: dict[str, Any]) -> dict[str, Any]:
    schema.setdefault("type", "object")
    # PHP and Lua write an empty mapping as a list.
    if schema.get("properties") == []:
        schema["properties"] = {}
    return schema
