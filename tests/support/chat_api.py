"""The wire format of Chat Completions."""

OVERFLOW = "This model's maximum context length is {limit} tokens. However, you requested {sent} tokens."
_MESSAGE_KEYS = {"role", "content", "tool_calls", "tool_call_id", "extra_content"}
_REASONING_KEYS = {"reasoning_content", "reasoning", "reasoning_details"}


def read(body, _):
    assert body.get("tools") != [], "tools must not be empty"
    assert body["stream"] and not {"temperature", "max_tokens"} & set(body)
    for message in body["messages"]:
        assert set(message) <= _MESSAGE_KEYS | _REASONING_KEYS, "unknown field in a message"
        for call in message.get("tool_calls", []):
            assert set(call) <= {"id", "type", "function", "extra_content"} and 0 < len(call["id"]) <= 40
    return body


def error(_, message):
    return {"error": {"message": message}}


def delta(**fields):
    return {"choices": [{"index": 0, "delta": fields}]}


def events(reply, calls, model, prompt_tokens):
    head = {"id": "c1", "object": "chat.completion.chunk", "created": 0, "model": model}
    half = len(reply.text) // 2
    thought = {"reasoning_content": reply.thought} if reply.thought else {}
    yield head | delta(role="assistant", content=reply.text[:half], **thought, **reply.extra)
    yield reply.pause
    yield head | delta(content=reply.text[half:])
    for index, (call_id, name, arguments) in enumerate(calls):
        opening = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments[:5]}}
        yield head | delta(tool_calls=[{"index": index, **opening}])
        yield head | delta(tool_calls=[{"index": index, "function": {"arguments": arguments[5:]}}])
    finish = reply.finish or ("tool_calls" if calls else "stop")
    yield head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": 10, "total_tokens": prompt_tokens + 10}
    yield head | {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": 7}}}
    yield "[DONE]"
