"""The wire format of OpenAI's Responses API, with `store` off."""

import json

OVERFLOW = "Your input exceeds the context window of this model. Please adjust your input and try again."


def read(body, _):
    """The request in the form of Chat Completions."""
    assert body["stream"] and body["store"] is False
    messages = [{"role": "system", "content": body["instructions"]}]
    for item, following in zip(body["input"], [*body["input"][1:], {}], strict=False):
        if item["type"] == "reasoning":
            assert json.loads(item["encrypted_content"])[0] == body["model"], "the reasoning could not be decrypted"
            assert following.get("type") == "function_call" or following.get("role") == "assistant", (
                "a reasoning item was provided without its required following item"
            )
        elif item["type"] == "function_call":
            assert 0 < len(item["call_id"]) <= 64
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            call = {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
            messages[-1].setdefault("tool_calls", []).append(call)
        elif item["type"] == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        else:
            content = item["content"] if isinstance(item["content"], str) else list(map(_part, item["content"]))
            messages.append({"role": item["role"], "content": content})
    for tool in body.get("tools", []):
        assert tool["strict"] is False, "a strict schema must require every property"
    return {
        "model": body["model"],
        "messages": messages,
        "tools": [{"function": tool} for tool in body.get("tools", [])],
    }


def _part(part):
    if part["type"] == "input_image":
        return {"type": "image_url", "image_url": {"url": part["image_url"]}}
    assert part["type"] == "input_text"
    return {"type": "text", "text": part["text"]}


def error(_, message):
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": None}}


def events(reply, calls, model, prompt_tokens):
    for number, event in enumerate(_events(reply, calls, model, prompt_tokens)):
        yield event | {"sequence_number": number} if isinstance(event, dict) else event


def _events(reply, calls, model, prompt_tokens):
    output = []
    response = {"id": "resp_1", "object": "response", "created_at": 0, "model": model, "output": [], "tools": []}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    yield {"type": "response.created", "response": response | {"status": "in_progress"}}

    def item(start, end, *between):
        place = {"output_index": len(output)}
        yield {"type": "response.output_item.added", "item": start, **place}
        for event in between:
            yield event | place | {"item_id": start["id"]} if isinstance(event, dict) else event
        output.append(start | end)
        yield {"type": "response.output_item.done", "item": output[-1], **place}

    if reply.thought:
        sealed = {"encrypted_content": json.dumps([model, reply.thought])}
        yield from item({"type": "reasoning", "id": "rs_1", "summary": []}, sealed)
    if reply.text:
        half, part = len(reply.text) // 2, {"type": "output_text", "text": "", "annotations": []}
        more = {"type": "response.output_text.delta", "content_index": 0, "logprobs": []}
        yield from item(
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "in_progress", "content": []},
            {"status": "completed", "content": [part | {"text": reply.text}]},
            {"type": "response.content_part.added", "content_index": 0, "part": part},
            *(more | {"delta": reply.text[:half]}, reply.pause, more | {"delta": reply.text[half:]}),
        )
    for call_id, name, arguments in calls:
        start = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name, "arguments": ""}
        yield from item(
            start, {"arguments": arguments}, {"type": "response.function_call_arguments.delta", "delta": arguments}
        )
    usage = {"input_tokens": prompt_tokens, "output_tokens": 10, "total_tokens": prompt_tokens + 10}
    usage |= {"input_tokens_details": {"cached_tokens": 7, "cache_write_tokens": 0}}
    usage |= {"output_tokens_details": {"reasoning_tokens": 0}}
    status = "incomplete" if reply.finish == "length" else "completed"
    why = {"incomplete_details": {"reason": "max_output_tokens"}} if reply.finish == "length" else {}
    yield {
        "type": f"response.{status}",
        "response": response | {"status": status, "output": output, "usage": usage} | why,
    }
