"""The ways in which endpoints that call themselves OpenAI-compatible differ, each as users have reported it."""

import json

import pytest

from athlete.models import failures
from athlete.models.assembly import Assembly
from athlete.models.endpoint import api_of
from tests.support.model_server import Raw, Refusal, Reply, delta, echo, read, shell, todo, use

STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def calls_of(request):
    return [message for message in request.messages if message.get("tool_calls")]


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Let me see.\n</think>\n\nIt is 4.", "It is 4."),
        ("It ends with\n```\n</think>\n```", None),
        ("End it with:\n</think>\nThat is all.", None),
    ],
    ids=["reasoning", "fenced", "quoted"],
)
def test_reasoning_whose_opening_tag_was_in_the_prompt_is_left_out(said, shown):
    assembly = Assembly(lambda _: None)
    assembly.add_text(said)
    assert assembly.reply("m").message.text == (shown or said)


async def test_an_untidy_stream_is_put_together_and_its_opaque_parts_are_replayed(bot):
    signature = {"google": {"thought_signature": "sig"}}
    details = [{"type": "reasoning.text", "text": "a"}, {"type": "reasoning.encrypted", "data": "b"}]
    bot.model.script(
        Raw(
            [
                b": OPENROUTER PROCESSING\n\n",
                delta(reasoning_content="why ", reasoning_details=details[:1]),
                delta(reasoning_content="not", reasoning_details=details[1:]),
                # No index, an id and a name repeated as empty, and the signature in a delta of its own.
                delta(tool_calls=[{"id": "a", "function": {"name": "list_files", "arguments": "{"}}]),
                delta(tool_calls=[{"id": "", "function": {"name": "", "arguments": "}"}}]),
                delta(tool_calls=[{"extra_content": signature}]),
                # The index never grows, and the arguments are no string.
                delta(tool_calls=[{"index": 0, "id": "b", "function": {"name": "list_files", "arguments": ""}}]),
                delta(
                    tool_calls=[{"index": 0, "id": "c", "function": {"name": "list_files", "arguments": {"path": "."}}}]
                ),
                STOP,
            ]
        ),
        Raw([delta(reasoning="mine"), delta(tool_calls=[{"id": "a", "function": {"name": "list_files"}}]), STOP]),
        Raw(
            [
                delta(content="<thi", reasoning_content=""),
                delta(content="nk>hidden</thi"),
                delta(content="nk>\n"),
                delta(content="Use a <think> tag \ud83d"),
                delta(content="\ude00"),
                {
                    "choices": [
                        {"delta": {}, "finish_reason": "stop", "usage": {"prompt_tokens": 5, "completion_tokens": 3}}
                    ]
                },
            ]
        ),
    )
    await bot.start()
    assert await bot.ask("go") == "Use a <think> tag 😀"
    shown = await bot.ask("/runtime")
    assert "Tokens in: 5 in the 1 requests that reported it\nOf them cached: not reported" in shown
    assert "Cost" not in shown
    await bot.restart()
    await bot.ping()
    first, second = calls_of(bot.model.last)
    assert (first["reasoning_content"], first["reasoning_details"], second["reasoning"]) == ("why not", details, "mine")
    assert [call.get("extra_content") for call in first["tool_calls"]] == [signature, None, None]
    assert bot.model.last.messages[-2]["reasoning_content"] == ""
    assert bot.model.last.results == ["[The folder is empty.]"] * 4


MUST_COME_BACK = Refusal(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")


def fillers(request):
    return {message.get("reasoning_content") for message in calls_of(request)} - {"real"}


DEMANDS = {
    "any filler": lambda r: None in fillers(r) and MUST_COME_BACK,
    "a space as filler": lambda r: not all(fillers(r)) and MUST_COME_BACK,
    "an empty filler gives empty replies": lambda r: (
        MUST_COME_BACK if None in fillers(r) else "" in fillers(r) and Reply()
    ),
    "no reasoning at all": lambda r: (
        "reasoning_content" in json.dumps(r.messages) and Refusal(400, "property 'reasoning_content' is unsupported")
    ),
    "a signature": lambda r: (
        not all("extra_content" in message["tool_calls"][0] for message in calls_of(r))
        and Refusal(400, "", body=[{"error": {"code": 400, "message": "Function call is missing a thought_signature"}}])
    ),
    "no stream options": lambda r: "stream_options" in r.body and Refusal(422, "stream_options: extra inputs"),
}


async def test_what_an_endpoint_demands_is_learnt_from_its_refusal_once(bot):
    await bot.start()
    for demand, refusal in DEMANDS.items():
        await bot.ask("/new")
        await bot.ask(f"/model {demand.replace(' ', '-')}")  # each model's habits are its own
        bot.model.script(Reply(calls=[read("a")], thought="real"), use(read("b")), "From another model.")
        await bot.ask("go")
        bot.model.brain = lambda request, refusal=refusal: refusal(request) or echo
        await bot.ping()
        seen = len(bot.model.requests)
        await bot.ping()
        assert len(bot.model.requests) == seen + 1, demand
        first, _ = calls_of(bot.model.last)
        assert first.get("reasoning_content") == (None if demand == "no reasoning at all" else "real"), demand


async def test_reasoning_is_turned_off_where_it_cannot_go_with_tools_and_the_user_is_told(bot):
    refusal = Refusal(400, "Function tools with reasoning_effort are not supported. Please use /v1/responses instead.")
    bot.model.brain = lambda request: echo if request.body.get("reasoning_effort") == "none" else refusal
    await bot.start()
    await bot.ping()
    await bot.ping()
    assert len(bot.showing("reasoning is off")) == 1


async def test_anthropics_output_limit_is_lowered_for_a_model_that_refuses_it(bot):
    refusal = Refusal(400, "max_tokens: 25600 > 4096, which is the maximum allowed number of output tokens")
    bot.model.brain = lambda request: echo if request.wire["max_tokens"] <= 4096 else refusal
    await bot.start(api="anthropic")
    await bot.ping()


async def test_a_moderated_task_is_not_retried_and_is_left_out_afterwards(bot):
    (bot.project / "page.txt").write_text("risky")
    bot.model.brain = lambda request: Refusal(400, "Content Exists Risk") if "risky" in str(request.messages) else echo
    await bot.start()
    await bot.ping()
    bot.model.script(use(read("page.txt")))
    assert "content filter refused" in await bot.ask("read it")
    await bot.ping()
    assert len(bot.model.requests) == 4
    assert "pong-n1x" in bot.model.last.said("assistant")


async def test_an_earlier_answer_that_is_moderated_does_not_fail_every_later_task(bot):
    bot.model.brain = lambda request: Refusal(400, "Content Exists Risk") if "risky" in str(request.messages) else echo
    await bot.start()
    await bot.ping()
    bot.model.script("Something risky.")
    await bot.ask("tell me")
    assert "content filter refused" in await bot.ask("more")
    await bot.ping()
    assert "pong-n1x" in bot.model.last.said("assistant")


async def test_an_overflow_that_no_shrinking_mends_costs_no_history(bot):
    await bot.start()
    for _ in range(3):
        await bot.ask("words " * 500)
    bot.model.brain = Refusal(400, "", body={"error": {"code": "1261", "message": "Prompt 超长"}})
    assert "too long" in await bot.ask("go")
    bot.model.brain = echo
    await bot.ping()
    assert bot.model.summaries and bot.model.last.said().count("words") == 1500


async def test_a_task_refused_in_unknown_words_does_not_fail_the_next(bot):
    bot.model.brain = lambda request: Refusal(400, "No.") if "risky" in request.said() else echo
    await bot.start()
    assert "refused the request" in await bot.ask("risky")
    await bot.ping()
    assert bot.showing("I left out the tasks")


async def test_silent_truncation_is_pointed_out_once(bot):
    (bot.project / "a.txt").write_text("many words here\n" * 900)
    truncated = Raw([delta(content="Done."), STOP | {"usage": {"prompt_tokens": 4096, "completion_tokens": 1}}])
    bot.model.script(use(*[read("a.txt")] * 3), truncated, truncated)
    await bot.start()
    assert "OLLAMA_CONTEXT_LENGTH" in await bot.ask("go")
    await bot.shown("Done.")
    assert await bot.ask("again") == "Done."


async def test_a_server_without_tool_calls_gets_its_flags_named(bot):
    bot.model.script(Refusal(400, '"auto" tool choice requires --enable-auto-tool-choice'))
    await bot.start()
    assert "Start vLLM with --enable-auto-tool-choice and --tool-call-parser" in await bot.ask("go")


async def test_tool_schemas_have_nothing_that_strict_providers_refuse(bot):
    bot.model.script(use(todo(), shell("true"), todo("completed")))
    await bot.start()
    await bot.ping()
    assert not [word for word in ("anyOf", "$ref", "$defs") if word in json.dumps(bot.model.last.body["tools"])]


@pytest.mark.parametrize(
    ("status", "error", "window"),
    [
        (400, {"message": "This model's maximum context length is 65536 tokens. However, you requested 70000"}, 65536),
        (400, {"message": "prompt is too long: 210000 tokens > 200000 maximum"}, 200_000),
        (400, {"message": "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"}, 200_000),
        (400, {"message": "Invalid request: Your request exceeded model token limit: 262144"}, 262_144),
        (400, {"message": "Range of input length should be [1, 129024]"}, 129_024),
        (
            400,
            {"message": "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."},
            2**20,
        ),
        (400, {"code": "1261", "message": "Prompt 超长"}, None),
        (400, {"message": "This model's maximum prompt length is 131072 but the request contains 136973"}, 131_072),
        (429, {"message": "Request too large for m on tokens per min (TPM): Limit 30000, Requested 42000."}, 30_000),
        (500, {"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 8192}, 8192),
    ],
)
def test_an_overflow_is_known_by_code_or_wording(status, error, window):
    sorted_error = failures.sort(status, json.dumps({"error": error}, ensure_ascii=False))
    assert (sorted_error.outcome, failures.window_in(sorted_error)) == ("model_overflow", window)


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("https://api.openai.com/v1", "responses"),
        ("https://api.anthropic.com", "anthropic"),
        ("https://api.deepseek.com/anthropic", "anthropic"),
        ("https://api.openai.com/v1/chat/completions", "chat"),
        ("https://openrouter.ai/api/v1", "chat"),
    ],
)
def test_the_api_follows_the_host(url, api):
    assert api_of(url) == api
