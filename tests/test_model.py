"""No reply, failure or size of history breaks a session."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.agent.window import repaired
from athlete.models.contract import Call, Message
from tests.support.model_server import API_KEY, Raw, Refusal, Reply, delta, read, shell, todo, use, write

STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


@pytest.mark.parametrize(
    "failure",
    [
        Refusal(429, "slow down", {"Retry-After": "1"}),
        Refusal(503, "overloaded"),
        Raw([delta(content="cut sho")]),
        Raw([{"error": {"code": 502, "message": "inside a 200"}}]),
        Reply(extra={"reasoning_content": "only thought"}),
    ],
)
async def test_a_passing_failure_is_retried(bot, failure):
    bot.model.script(failure)
    await bot.start()
    assert await bot.ask("ping-a") == "pong-a"


@pytest.mark.parametrize(
    ("failures", "expected"),
    [
        ([Refusal(401, f"Incorrect API key provided: {API_KEY}")], "ATHLETE_API_KEY"),
        ([Refusal(429, "insufficient_quota")], "out of credit"),
        ([Refusal(404, "The model `x` does not exist")], "ATHLETE_MODEL"),
        ([Refusal(400, "Content Exists Risk")], "Content Exists Risk"),
        ([Reply()] * 3, "empty replies"),
    ],
)
async def test_a_lasting_failure_is_explained_and_the_session_lives(bot, failures, expected):
    bot.model.script(*failures)
    await bot.start()
    assert expected in await bot.ask("go")
    assert len(bot.model.requests) == len(failures)
    await bot.ping()


async def test_reasoning_and_signatures_are_replayed_after_a_restart(bot):
    signature = {"google": {"thought_signature": "sig"}}
    bot.model.script(
        Raw(
            [
                delta(reasoning_content="why "),
                delta(reasoning_content="not"),
                # No index, an id and a name repeated as empty, and the signature in a delta of its own.
                delta(tool_calls=[{"id": "a", "function": {"name": "list_files", "arguments": "{"}}]),
                delta(tool_calls=[{"id": "", "function": {"name": "", "arguments": "}"}}]),
                delta(tool_calls=[{"extra_content": signature}]),
                delta(tool_calls=[{"id": "b", "function": {"name": "list_files", "arguments": ""}}]),
                STOP,
            ]
        ),
        Raw(
            [
                delta(content="<thi"),
                delta(content="nk>hidden</think>\nUse a <think> tag \ud83d"),
                delta(content="\ude00"),
                STOP,
            ]
        ),
    )
    await bot.start()
    assert await bot.ask("go") == "Use a <think> tag 😀"
    await bot.restart()
    await bot.ping()
    replayed = bot.model.last.messages[2]
    assert replayed["reasoning_content"] == "why not"
    assert [call.get("extra_content") for call in replayed["tool_calls"]] == [signature, None]


@pytest.mark.parametrize("context_tokens", [8000, None], ids=["window set", "window learnt"])
async def test_a_long_task_goes_on_in_slices_with_its_request_todos_and_pending_paths(bot, context_tokens):
    steps = itertools.count()

    def brain(request):
        if (step := next(steps)) < 40:
            return use(shell(f"seq {step} 900"))
        return use(todo("completed"), shell("python a.py", check=True)) if step == 40 else "Done."

    bot.model.script("Old answer.", use(todo(text="The plan"), write("a.py", "")))
    bot.model.brain, bot.model.window_chars = brain, 30_000
    await bot.start(context_tokens=context_tokens)
    await bot.ask("old task")
    assert await bot.ask("the live request") == "Done.\n\nChanged: a.py\nChecked: python a.py passed"
    said = bot.model.requests[-3].said()
    assert all(part in said for part in ("the live request", "The plan (in_progress)", "not yet verified: a.py"))
    assert "old task" not in said
    assert any(request.chars > 30_000 for request in bot.model.requests) == (not context_tokens)


async def test_one_exchange_larger_than_the_window_still_fits(bot):
    (bot.project / "a.txt").write_text("some text\n" * 5000)
    bot.model.script(use(todo(), write("b.txt", "x" * 50_000), *[read("a.txt")] * 6, todo("completed")), "Done.")
    bot.model.window_chars = 20_000
    await bot.start()
    assert (await bot.ask("go")).startswith("Done.")
    await bot.ping()


_calls = st.lists(st.sampled_from("abc"), unique=True).map(lambda ids: tuple(Call(id, "t", "{}") for id in ids))
_messages = st.one_of(
    st.builds(Message, st.just("user"), st.sampled_from(["", "hi"])),
    st.builds(Message, st.just("assistant"), st.sampled_from(["", " ", "ok"]), calls=_calls),
    st.builds(Message, st.just("tool"), st.just("result"), call_id=st.sampled_from("abc")),
)


@given(st.lists(_messages, max_size=12))
def test_any_history_is_repaired_into_whole_exchanges(messages):
    result = iter(repaired(messages))
    for message in result:
        assert message.role != "tool"
        assert message.text.strip() or message.calls
        assert [next(result).call_id for _ in message.calls] == [call.id for call in message.calls]
