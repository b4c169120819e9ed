"""The one list of tools: their schemas for the model, and a checked tool for each call that it makes."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from athlete.tools.ask_user import AskUser
from athlete.tools.base import Tool
from athlete.tools.edit_file import EditFile
from athlete.tools.errors import ToolError
from athlete.tools.list_files import ListFiles
from athlete.tools.read_file import ReadFile
from athlete.tools.run_shell import RunShell
from athlete.tools.search_files import SearchFiles
from athlete.tools.send_file import SendFile
from athlete.tools.todo_write import TodoWrite
from athlete.tools.write_file import WriteFile

CORE_TOOLS = (ReadFile, WriteFile, EditFile, ListFiles, SearchFiles, RunShell, TodoWrite, SendFile, AskUser)


class Registry:
    def __init__(self, tools: Iterable[type[Tool]], *, read_only: bool) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self.schemas = [_schema(tool) for tool in self._tools.values() if not (read_only and tool.only_changes)]

    def parse(self, name: str, arguments: str) -> Tool:
        if name not in self._tools:
            offered = ", ".join(schema["name"] for schema in self.schemas)
            raise ToolError("UNKNOWN_TOOL", f"There is no tool named {name!r}.", f"Use one of: {offered}.")
        try:
            values = json.loads(arguments)
        except ValueError:
            values = None
        if not isinstance(values, dict):
            hint = "Send one complete JSON object. If it was cut off, do the work in smaller parts."
            raise ToolError("BAD_ARGUMENTS", "The arguments are not a JSON object, so nothing was run.", hint)
        try:
            # Many models send null for an argument that they mean to leave out.
            return self._tools[name].model_validate({key: value for key, value in values.items() if value is not None})
        except ValidationError as invalid:
            problems = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in invalid.errors()[:5])
            hint = f"{name} takes: {', '.join(self._tools[name].model_fields)}."
            raise ToolError("BAD_ARGUMENTS", problems, hint) from None


def _schema(tool: type[Tool]) -> dict[str, Any]:
    schema = tool.model_json_schema()
    del schema["description"]
    definitions = schema.pop("$defs", {})
    description = " ".join(inspect.cleandoc(tool.__doc__ or "").split())
    return {"name": tool.name, "description": description, "parameters": _plain(schema, definitions)}


def _plain(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Without references, nullable unions and titles, which cost tokens and which strict providers refuse."""
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    schema = {**schema, **schema.get("anyOf", [{}])[0]}
    plain: dict[str, Any] = {key: schema[key] for key in ("type", "description", "enum", "required") if key in schema}
    if "items" in schema:
        plain["items"] = _plain(schema["items"], definitions)
    if "properties" in schema:
        plain["properties"] = {name: _plain(part, definitions) for name, part in schema["properties"].items()}
    return plain
