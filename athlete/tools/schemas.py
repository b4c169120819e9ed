"""Describes tools in the small part of JSON Schema that every provider accepts."""

from __future__ import annotations

import json
from typing import Any
from weakref import WeakKeyDictionary

from athlete.tools.base import Tool

Json = dict[str, Any]

MAX_DEPTH = 8  # a schema may refer to itself
_LIMITS = ("default", "minimum", "maximum", "format", "pattern")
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
    is_foreign = "x-own" not in whole
    if limits := [f"{key} {json.dumps(schema[key])}" for key in _LIMITS if is_foreign and schema.get(key) is not None]:
        said["description"] = f"{said.get('description', '')} ({', '.join(limits)})".strip()
    if parts := schema.get("allOf"):
        merged: Json = {}
        for part in (_plain(each, whole, depth + 1) for each in (*parts, schema | {"allOf": None})):
            both = {"properties": merged.get("properties", {}) | part.get("properties", {})}
            both["required"] = [*dict.fromkeys([*merged.get("required", ()), *part.get("required", ())])]
            merged |= part | {key: value for key, value in both.items() if value}
        return merged
    if reference := schema.get("$ref"):
        target: Any = whole
        for key in str(reference).split("/")[1:]:
            target = target.get(key, {}) if isinstance(target, dict) else {}
        return _plain(target, whole, depth + 1) | said
    kinds = schema.get("type")
    union = [schema | {"type": kind} for kind in kinds] if isinstance(kinds, list) else []
    if not kinds:
        union = schema.get("anyOf") or schema.get("oneOf") or []
    plains = [_plain(part, whole, depth) for part in union]
    if choices := [each for at, each in enumerate(plains) if each.get("type") != "null" and each not in plains[:at]]:
        return (choices[0] if len(choices) == 1 else {"anyOf": choices}) | said
    plain: Json = {key: schema[key] for key in ("type", "enum") if schema.get(key)} | said
    if "const" in schema:
        plain["enum"] = [schema["const"]]
    if kinds == "array":
        plain["items"] = _plain(schema.get("items") or {"anyOf": schema.get("prefixItems")}, whole, depth + 1)
    if isinstance(properties := schema.get("properties"), dict):
        plain["properties"] = {name: _plain(part, whole, depth + 1) for name, part in properties.items()}
        if required := [name for name in schema.get("required") or () if name in properties]:
            plain["required"] = required
    return plain
