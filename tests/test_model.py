"""Each adapter, through the real process: no reply or failure breaks a session."""

import json

import pytest

from tests.support.model_server import API_KEY, APIS, Raw, Refusal, Reply, hang, read, use
from tests.support.stage import OWNER

PNG = b"\x89PNG not much of a picture"


@pytest.fixture(params=["chat", "responses", "anthropic"])
def api(request, bot):
    bot.configure(api=request.param)
    return request.param


def cut_short(api, text, then):
    wire = dict(zip(["chat", "responses", "anthropic"], APIS.values(), strict=True))[api]
    events = list(wire.events(Reply(text, pause="here"), [], "test-model", 1))
    return Raw([*events[: events.index("here")], *then])


async def test_passing_failures_are_retried_in_one_layer(bot, api):
    inside_a_200 = {
        "chat": {"error": {"code": 502, "message": "upstream"}},
        "responses": {"type": "response.failed", "response": {"error": {"code": "server_error", "message": "oops"}}},
        "anthropic": {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    }[api]
    await bot.start(model_timeout_seconds=1)
    for number, failure in enumerate(
        [
            Refusal(429, "slow down", {"Retry-After": "0.1"}),
            Refusal(503, "overloaded", {"Retry-After": "0.1"}),
            Refusal(200, "", body=inside_a_200),
            cut_short(api, "never finished", []),
            cut_short(api, "never finished", [inside_a_200]),
            cut_short(api, "never finished", [b": still here\n\n", hang(None)]),
            Reply(thought="only thought"),
        ],
        1,
    ):
        bot.model.script(failure)
        assert await bot.ask(f"ping-{number}") == f"pong-{number}"
        assert len(bot.model.requests) == 2 * number


async def test_a_lasting_failure_is_explained_with_its_fix_and_the_session_lives(bot, api):
    await bot.start(fallback_model="test-model")
    for failures, expected in [
        ([Refusal(401, f"Incorrect API key provided: {API_KEY}")], "ATHLETE_API_KEY"),
        ([Refusal(429, "insufficient_quota")], "out of credit"),
        ([Refusal(400, "Your credit balance is too low")], "out of credit"),
        ([Refusal(404, "The model `x` does not exist")], "ATHLETE_MODEL"),
        ([Refusal(400, "Odd request")], "Odd request"),
        ([Reply()] * 3, "empty replies"),
    ]:
        seen = len(bot.model.requests)
        bot.model.script(*failures)
        assert expected in await bot.ask("go")
        assert len(bot.model.requests) - seen == len(failures)
        await bot.ping()


async def test_the_fallback_takes_over_a_task_and_says_so(bot, api):
    busy = Refusal(503, "overloaded", {"Retry-After": "0.01"})
    bot.model.script(Reply(calls=[read("a")], thought="mine"), busy, busy, busy, use(read("b")), "Done.")
    await bot.start(fallback_model="spare")
    assert "test-model is not answering, so spare takes over" in await bot.ask("go")
    await bot.shown("Done.")
    await bot.ping()
    assert [r.body["model"] for r in bot.model.requests] == ["test-model"] * 4 + ["spare"] * 2 + ["test-model"]


async def test_reasoning_is_hidden_and_replayed_after_a_restart_behind_a_stable_prefix(bot, api):
    bot.model.script(
        Reply("Looking.", [read("a"), read("b")], thought="private one"), Reply("Done.", thought="private 2")
    )
    await bot.start()
    bot.platform.send_photo(OWNER, PNG, "go")
    assert await bot.next_text() == "Done."
    await bot.restart()
    await bot.ping()
    assert "private" not in repr(bot.telegram.calls)
    assert json.dumps(bot.model.last.wire).count("private") == 2
    assert bot.model.last.images[0].startswith("data:image/png;base64,")
    for earlier, later in zip(bot.model.requests, bot.model.requests[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.body["tools"] == earlier.body["tools"]
    if api == "anthropic":
        wire = bot.model.last.wire
        assert "cache_control" in wire["system"][0] and "cache_control" in wire["messages"][-1]["content"][-1]
        assert bot.model.last.headers["x-api-key"] == API_KEY


async def test_a_session_goes_on_across_models_and_apis(bot):
    await bot.start()
    for number, api in enumerate(["anthropic", "responses", "chat", "anthropic"]):
        await bot.restart(api=api)
        for model in ("one", "Two/v2:free"):
            assert model in await bot.ask(f"/model {model}")
            bot.model.script(Reply(calls=[read("a")], thought=f"why {number}"), "Fine.")
            assert await bot.ask("go") == "Fine."
            assert bot.model.last.body["model"] == model
    assert len(bot.model.last.results) == 8
    assert "Two/v2:free" in await bot.ask("/config")
    assert "test-model" in await bot.ask("/model default")


async def test_a_photo_that_the_model_refuses_is_left_out_from_then_on(bot, api):
    bot.model.brain = lambda request: Refusal(400, "unknown variant `image_url`") if request.images else "No picture."
    await bot.start()
    bot.platform.send_photo(OWNER, PNG, "what is this")
    assert "has not seen it" in await bot.next_text()
    assert await bot.ask("and now") == "No picture."
    assert len(bot.model.requests) == 3
    assert "You cannot see" in bot.model.last.said()


async def test_an_answer_cut_off_by_the_model_says_so(bot, api):
    bot.model.script(Reply("Half an", finish="length"))
    await bot.start()
    assert "cut off" in await bot.ask("go")


@pytest.mark.parametrize("poison", ["private thought", "poison.txt"], ids=["its reasoning", "its calls"])
async def test_a_history_refused_without_a_reason_goes_in_a_plainer_form(bot, api, poison):
    def brain(request):
        as_calls = json.dumps([message.get("tool_calls") for message in request.messages])
        poisoned = poison in (as_calls if poison == "poison.txt" else json.dumps(request.wire))
        return Refusal(400, "", body={"error": {"code": "1214", "message": "bad messages"}}) if poisoned else "Fine."

    bot.model.script(Reply(calls=[read("poison.txt")], thought="private thought"))
    bot.model.brain = brain
    await bot.start()
    assert await bot.ask("go") == "Fine."
    assert "poison.txt" in json.dumps(bot.model.last.wire)
    seen = len(bot.model.requests)
    assert await bot.ask("again") == "Fine."
    assert len(bot.model.requests) == seen + 1


async def test_runtime_shows_what_was_reported_and_prices_a_known_model(bot, api):
    bot.model.script(use(("list_files", {}), ("list_files", {})), "Done.")
    await bot.start(model="gpt-4o")
    await bot.ask("go")
    tokens = sum(request.chars // 4 for request in bot.model.requests)
    shown = await bot.ask("/runtime")
    assert f"Tokens in: {tokens:,}\nOf them cached: 14\nTokens out: 20\nTool calls: list_files ×2 (" in shown
    assert "Requests in this session: 2\nModel wait: " in shown and "Compactions: 0" in shown
    dollars = ((tokens - 14) * 2.5 + 14 * 1.25 + 20 * 10) / 1e6
    assert f"Cost: ${dollars:.4f} at the list price of OpenAI" in shown
