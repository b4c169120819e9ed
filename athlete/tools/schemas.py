"""Describes tools in the small part of JSON Schema that every provider accepts."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

from athlete.tools.base import Tool

Json = dict[str, Any]

MAX_DEPTH = 8  # a schema may refer to itself
_made: WeakKeyDictionary[type[Tool], Json] = WeakKeyDictionary()


def schema_of(tool: type[Tool]) -> Json:
    if tool not in _made:
        whole = tool.parameters()
        parameters = {"type": "object", "properties": {}} | _plain(whole, whole, 0)
        parameters.pop("description", None)
        description = " ".join((tool.__doc__ or "").split())
        _made[tool] = {"name": tool.name, "description": description, "parameters": parameters}
    return _made[tool]


def _plain(schema: Any, whole: Json, depth: int) -> Json:
    """Without references, nullable unions and titles, which cost tokens and which strict providers refuse."""
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return {"type": "object"} if isinstance(schema, dict) else {}
    said = {"description": schema["description"]} if isinstance(schema.get("description"), str) else {}
    if reference := schema.get("$ref"):
        target: Any = whole
        for key in str(reference).split("/")[1:]:
            target = target.get(key, {}) if isinstance(target, dict) else {}
        return _plain(target, whole, depth + 1) | said
    kinds = schema.get("type")
    union = [schema | {"type": kind} for kind in kinds] if isinstance(kinds, list) else []
    if not kinds:
        union = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf", [])[:1]
    if choices := [each for each in (_plain(part, whole, depth) for part in union) if each.get("type") != "null"]:
        return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | said
    plain: Json = {key: schema[key] for key in ("type", "enum") if schema.get(key)} | said
    if "const" in schema:
        plain["enum"] = [schema["const"]]
    if kinds == "array":
        plain["items"] = _plain(schema.get("items"), whole, depth + 1) or {"type": "string"}
    if isinstance(properties := schema.get("properties"), dict):
        plain["properties"] = {name: _plain(part, whole, depth + 1) for name, part in properties.items()}
        if required := [name for name in schema.get("required") or () if name in properties]:
            plain["required"] = required
    return plain
