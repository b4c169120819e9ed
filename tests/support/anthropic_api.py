"""The wire format of Anthropic's Messages API."""

import json
import re
import zlib

OVERFLOW = "prompt is too long: {sent} tokens > {limit} maximum"
_ERRORS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 503: "overloaded_error"}


def _signature(model, thought):
    return f"{model}:{zlib.crc32(thought.encode())}"


def read(body, headers):
    """The request in the form of Chat Completions."""
    assert headers["anthropic-version"] and body["max_tokens"] > 0 and body["stream"]
    assert json.dumps(body).count('"cache_control": {') <= 4, "at most 4 blocks may have cache_control"
    messages = [{"role": "system", "content": "".join(block["text"] for block in body["system"])}]
    for number, turn in enumerate(body["messages"]):
        assert turn["role"] == ("user", "assistant")[number % 2], "roles must alternate"
        assert turn["content"] and "thinking" not in turn["content"][-1]["type"]
        parts, calls = [], []
        for block in turn["content"]:
            match block["type"]:
                case "text":
                    assert block["text"].strip(), "text content blocks must contain non-whitespace text"
                    parts.append({"type": "text", "text": block["text"]})
                case "image":
                    url = "data:{media_type};base64,{data}".format(**block["source"])
                    parts.append({"type": "image_url", "image_url": {"url": url}})
                case "thinking":
                    assert block["signature"] == _signature(body["model"], block["thinking"]), "invalid signature"
                    assert set(block) == {"type", "thinking", "signature"}
                case "tool_use":
                    assert re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]) and body.get("tools")
                    function = {"name": block["name"], "arguments": json.dumps(block["input"])}
                    calls.append({"id": block["id"], "function": function})
                case "tool_result":
                    assert not parts, "tool results must come first"
                    messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]})
                case other:
                    raise AssertionError(f"unknown block {other}")
        if parts or calls:
            messages.append({"role": turn["role"], "content": parts} | ({"tool_calls": calls} if calls else {}))
    assert all(tool["input_schema"]["type"] == "object" for tool in body.get("tools", []))
    return {
        "model": body["model"],
        "messages": messages,
        "tools": [{"function": tool} for tool in body.get("tools", [])],
    }


def error(status, message):
    return {"type": "error", "error": {"type": _ERRORS.get(status, "invalid_request_error"), "message": message}}


def events(reply, calls, model, prompt_tokens):
    usage = {"input_tokens": prompt_tokens - 7, "cache_read_input_tokens": 7, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    yield {"type": "ping"}
    blocks = []
    if reply.thought:
        signed = {"type": "signature_delta", "signature": _signature(model, reply.thought)}
        start = {"type": "thinking", "thinking": "", "signature": ""}
        blocks.append([start, {"type": "thinking_delta", "thinking": reply.thought}, signed])
    if reply.text:
        half = len(reply.text) // 2
        first, second = ({"type": "text_delta", "text": text} for text in (reply.text[:half], reply.text[half:]))
        blocks.append([{"type": "text", "text": ""}, first, reply.pause, second])
    for call_id, name, arguments in calls:
        halves = [{"type": "input_json_delta", "partial_json": part} for part in (arguments[:5], arguments[5:])]
        blocks.append([{"type": "tool_use", "id": call_id, "name": name, "input": {}}, *halves])
    for index, (start, *deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta} if isinstance(delta, dict) else delta
        yield {"type": "content_block_stop", "index": index}
    reason = "max_tokens" if reply.finish == "length" else "tool_use" if calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}
