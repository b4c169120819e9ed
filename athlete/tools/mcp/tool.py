"""A server's tool as one of athlete's, under the same rules."""

from __future__ import annotations

import asyncio
import base64
import hashlib
import json
import mimetypes
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Self

from mcp import types

from athlete.store import write_durably
from athlete.tools.base import Context, Result, Tool, as_data, refuse_marker
from athlete.tools.boundary import Boundary
from athlete.tools.documents.reading import picture
from athlete.tools.errors import ToolError

Call = Callable[[str, dict[str, Any], bool], Awaitable[types.CallToolResult]]


def tool_class(server: str, remote: types.Tool, call: Call, boundary: Boundary) -> type[Tool]:
    reads = bool(remote.annotations and remote.annotations.read_only_hint)

    class McpTool(Tool):
        __doc__ = (remote.description or remote.name)[:2000]

        name = _name(f"mcp_{server}_{remote.name}")
        only_changes = not reads

        arguments: dict[str, Any]

        @classmethod
        def parameters(cls) -> dict[str, Any]:
            return remote.input_schema

        @classmethod
        def from_arguments(cls, values: dict[str, Any]) -> Self:
            required = remote.input_schema.get("required") or ()
            return cls(arguments={key: value for key, value in values.items() if value is not None or key in required})

        def summary(self) -> str:
            return " ".join(str(value) for value in self.arguments.values())

        def touches(self, context: Context) -> list[Path]:
            return list(context.boundary.workspace.roots)

        async def run(self, context: Context) -> Result:
            refuse_marker(json.dumps(self.arguments))
            answer = await call(remote.name, self.arguments, reads)
            parts = [await _part(block, context) for block in answer.content]
            if not parts and answer.structured_content is not None:
                parts = [Result(json.dumps(answer.structured_content, ensure_ascii=False))]
            text = as_data(f"the MCP server {server}", "\n".join(part.text for part in parts))
            if answer.is_error:
                raise ToolError("MCP_ERROR", text, "Change the call, or try another way.")
            return Result(text, images=tuple(image for part in parts for image in part.images))

    return McpTool


def _name(wanted: str) -> str:
    """Providers take 64 ASCII letters, digits, _ and -."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", wanted)
    if len(name) <= 64 and name == wanted:
        return name
    return f"{name[:55]}_{hashlib.sha256(wanted.encode()).hexdigest()[:8]}"


async def _part(block: types.ContentBlock, context: Context) -> Result:
    content: Any = block.resource if isinstance(block, types.EmbeddedResource) else block
    if isinstance(content, types.ResourceLink):
        return Result(f"[{content.name}: {content.uri}]")
    if isinstance(text := getattr(content, "text", None), str):
        return Result(text)
    data = base64.b64decode(getattr(content, "data", None) or content.blob)
    suffix = mimetypes.guess_extension(content.mime_type or "") or ".bin"
    kind = "image" if isinstance(content, types.ImageContent) else "file"
    path = context.boundary.results / f"{kind}-{hashlib.sha256(data).hexdigest()[:8]}{suffix}"
    await asyncio.to_thread(write_durably, path, data)
    try:
        images = (await picture(context, path)).images if kind == "image" else ()
    except ToolError:
        images = ()
    return Result(f"[The {kind} is saved, for send_file, as {path} ]", images=images)
