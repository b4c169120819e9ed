"""The stand-in model servers agree with the vendors' SDKs, and any history makes a request that they accept."""

import json
from collections.abc import Iterator

import anthropic
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from athlete.agent import window
from athlete.agent.checkpoint import View
from athlete.agent.session import Session
from athlete.models.anthropic import AnthropicModel
from athlete.models.chat import ChatModel
from athlete.models.contract import Call, Message, Prompt
from athlete.models.replay import repaired
from athlete.models.responses import ResponsesModel
from athlete.store import Database
from tests.support import anthropic_api, chat_api, responses_api
from tests.support.model_server import Refusal, Reply, flaw, read

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOL = {"name": "read_file", "description": "Reads.", "parameters": SCHEMA}
REPLY = Reply("Looking.", [read("a.txt")], thought="Hm.")
ADAPTERS = [(ChatModel, chat_api), (ResponsesModel, responses_api), (AnthropicModel, anthropic_api)]


def options(bot, suffix=""):
    url = bot.env["ATHLETE_BASE_URL"].removesuffix(suffix)
    return {"base_url": url, "api_key": "dummy", "max_retries": 0, "_strict_response_validation": True}


async def test_openais_sdk_reads_the_chat_server(bot):
    bot.model.script(REPLY, Refusal(429, "slow down"))
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    request = {"model": "m", "messages": messages, "tools": [{"type": "function", "function": TOOL}]}
    async with openai.AsyncOpenAI(**options(bot)) as client:
        async with client.chat.completions.stream(**request) as stream:
            final = await stream.get_final_completion()
        with pytest.raises(openai.RateLimitError, match="slow down"):
            await client.chat.completions.create(**request, stream=True)
    message = final.choices[0].message
    assert (message.content, json.loads(message.tool_calls[0].function.arguments)) == ("Looking.", {"path": "a.txt"})
    assert final.usage.prompt_tokens_details.cached_tokens == 7


async def test_openais_sdk_reads_the_responses_server(bot):
    bot.model.script(REPLY)
    request = {"model": "m", "instructions": "Be brief.", "store": False}
    request |= {"input": [{"type": "message", "role": "user", "content": "Hi"}]}
    request |= {"tools": [{"type": "function", "strict": False, **TOOL}]}
    async with openai.AsyncOpenAI(**options(bot)) as client, client.responses.stream(**request) as stream:
        final = await stream.get_final_response()
    assert [item.type for item in final.output] == ["reasoning", "message", "function_call"]
    assert (final.output_text, json.loads(final.output[2].arguments)) == ("Looking.", {"path": "a.txt"})
    assert final.usage.input_tokens_details.cached_tokens == 7


async def test_anthropics_sdk_reads_the_messages_server_and_its_reply_is_taken_back(bot):
    bot.model.script(REPLY, "Done.")
    messages = [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]
    request = {"model": "m", "max_tokens": 10, "system": [{"type": "text", "text": "Be brief."}], "messages": messages}
    request |= {"tools": [{"name": "read_file", "input_schema": SCHEMA}]}
    async with anthropic.AsyncAnthropic(**options(bot, "/v1")) as client:
        async with client.messages.stream(**request) as stream:
            first = await stream.get_final_message()
        result = {"type": "tool_result", "tool_use_id": first.content[2].id, "content": "a"}
        messages += [{"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
        async with client.messages.stream(**request) as stream:
            assert await stream.get_final_text() == "Done."
    assert [block.type for block in first.content] == ["thinking", "text", "tool_use"]
    assert (first.content[2].input, first.usage.cache_read_input_tokens) == ({"path": "a.txt"}, 7)


def body_of(adapter, messages):
    model = adapter(None, "http://127.0.0.1/v1", "", "m", 16_000)
    return json.loads(json.dumps(model.body(Prompt("Be brief.", repaired(messages, model.valid_id), [TOOL]), {})))


def drained(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return {key: drained(each) for key, each in value.items()}
    return [drained(each) for each in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize(
    ("adapter", "declared"),
    [
        (ChatModel, openai.types.chat.completion_create_params.CompletionCreateParamsStreaming),
        (ResponsesModel, openai.types.responses.response_create_params.ResponseCreateParamsStreaming),
        (AnthropicModel, anthropic.types.message_create_params.MessageCreateParamsStreaming),
    ],
)
def test_a_request_has_only_what_the_vendors_types_declare(tmp_path, adapter, declared):
    (tmp_path / "a.png").write_bytes(b"\x89PNG")
    opaque = {
        "thinking": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}],
        "reasoning_items": [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "e"}],
    }
    body = body_of(
        adapter,
        [
            Message("user", "Hi", (str(tmp_path / "a.png"),)),
            Message("assistant", "Looking.", calls=(Call("a", "read_file", "{}"),), opaque=opaque, model="m"),
            Message("tool", "text", call_id="a"),
        ],
    )
    checker = TypeAdapter(declared)
    assert drained(checker.validate_python(body)) == body


_ids = st.sampled_from(["a", "b", "functions.read_file:0", "", "x" * 70, "c00000001"])
_texts = st.sampled_from(["", " \n", "hi", "长" * 900])
_arguments = st.sampled_from(
    ["{}", '{"a": "cut', "[1]", '{"a": NaN}', '{"a": "\\ud83d"}', json.dumps({"a": "x" * 3000})]
)
_opaque = st.sampled_from(
    [
        {},
        {"reasoning_content": "why"},
        {"thinking": [{"type": "thinking", "thinking": "", "signature": "m:0"}]},
        {"reasoning_items": [{"type": "reasoning", "id": "r", "summary": [], "encrypted_content": '["m"]'}]},
    ]
)
_calls = st.lists(
    st.builds(Call, _ids, st.sampled_from(["read_file", "no such.tool"]), _arguments, _opaque), max_size=3
)
_images = st.sampled_from([(), ("gone.png",)])
_messages = st.one_of(
    st.builds(Message, st.just("user"), _texts, _images),
    st.builds(
        Message, st.just("assistant"), _texts, calls=_calls.map(tuple), opaque=_opaque, model=st.sampled_from("mn")
    ),
    st.builds(Message, st.just("tool"), _texts, _images, call_id=_ids),
)
_row = st.integers(0, 12)
_views = st.builds(View, left_out=st.lists(st.integers(0, 3), max_size=1), bare_until=_row, flat_until=_row)


@given(st.lists(_messages, max_size=12), _row, _row, st.sampled_from([500, 2000, 100_000]), _views)
def test_any_history_cut_at_any_point_makes_a_request_that_each_api_accepts(
    tmp_path_factory, messages, start, end, room, view
):
    db = Database(tmp_path_factory.mktemp("history") / "state.db")
    session = Session(db, "s", 3)
    for number, message in enumerate(messages[start:][: 12 - end]):
        session.history.turn = min(number // 3, 3)
        session.history.add(message, number if message.role == "user" else None)
    fitted = window.messages(session, room, view)
    db.close()
    for adapter, api in ADAPTERS:
        assert not flaw(api.read(body_of(adapter, fitted), {"anthropic-version": "1"})["messages"])
