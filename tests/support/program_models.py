"""The scripted model, as Codex and Claude Code speak to it. Their histories are their own business, so any is taken."""

import functools
import itertools
import json

from aiohttp import web

from tests.support import anthropic_api, responses_api
from tests.support.model_server import ModelServer, Raw, Refusal, Request, _encoded
from tests.support.waiting import changed

_ids = itertools.count(1)


def _parts(content):
    for part in [{"text": content}] if isinstance(content, str) else content or []:
        if "text" in part:
            yield {"type": "text", "text": part["text"]}
        elif part["type"] == "input_image":
            yield {"type": "image_url", "image_url": {"url": part["image_url"]}}
        elif part["type"] == "image":
            url = "data:{media_type};base64,{data}".format(**part["source"])
            yield {"type": "image_url", "image_url": {"url": url}}


def _result(content):
    return {"role": "tool", "content": "\n".join(part.get("text", "[image]") for part in _parts(content))}


def _from_codex(body):
    messages, tools = [{"role": "system", "content": body.get("instructions", "")}], list(body.get("tools") or [])
    for item in body["input"]:
        if item["type"] == "message":
            role = item["role"].replace("developer", "system")
            messages.append({"role": role, "content": list(_parts(item["content"]))})
        elif item["type"].endswith("_call_output"):
            messages.append(_result(item["output"]))
        tools += item.get("tools", [])
    return messages, [each for tool in tools for each in tool.get("tools", [tool])]


def _from_claude(body):
    messages = [{"role": "system", "content": list(_parts(body.get("system")))}]
    for turn in body["messages"]:
        blocks = turn["content"] if isinstance(turn["content"], list) else []
        messages += [_result(block.get("content")) for block in blocks if block["type"] == "tool_result"]
        messages.append({"role": turn["role"], "content": list(_parts(turn["content"]))})
    return messages, body.get("tools", [])


def items(*outputs):
    """A reply to Codex, made of exactly these items."""
    response = {"id": f"resp_{next(_ids)}"}
    done = [{"type": "response.output_item.done", "item": item} for item in outputs]
    return Raw(
        [
            {"type": "response.created", "response": response},
            *done,
            {"type": "response.completed", "response": response},
        ]
    )


def freeform(name, text):
    return {"type": "custom_tool_call", "call_id": f"free{next(_ids)}", "name": name, "input": text}


def message(text, phase):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "phase": phase, "content": content}


class ProgramModels(ModelServer):
    def __init__(self):
        super().__init__()
        self.app = web.Application(client_max_size=2**28)
        self.app.router.add_post("/v1/responses", functools.partial(self._serve, responses_api, _from_codex))
        self.app.router.add_post("/v1/messages", functools.partial(self._serve, anthropic_api, _from_claude))

    async def _serve(self, api, read, http):
        wire = await http.json()
        messages, tools = read(wire)
        tools = [{"function": {"name": tool.get("type")} | tool} for tool in tools]
        request = Request({"model": wire["model"], "messages": messages, "tools": tools}, dict(http.headers), wire)
        (self.requests if tools else self.summaries).append(request)
        changed()
        try:
            reply = await self._think(api, request)
            if isinstance(reply, Refusal):
                return web.json_response(api.error(reply.status, reply.message), status=reply.status)
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(http)
            own_id = f'"msg_{next(_ids)}x"'  # both programs merge messages that share an id
            for event in reply.events if isinstance(reply, Raw) else self._events(api, request, reply):
                if isinstance(event, dict):
                    await response.write(_encoded(json.loads(json.dumps(event).replace('"msg_1"', own_id))))
                else:
                    await event
            return response
        except BaseException:
            request.abandoned = True
            changed()
            raise
