"""Answers reach a Telegram chat once and in order, whatever Telegram does."""

import asyncio
import signal
import sqlite3

import pytest

from tests.support.model_server import Reply, hang, read, shell, todo, use, write
from tests.support.telegram_server import ACCEPT_AND_CUT, ACCEPT_AND_HANG, HANG, MAX_UPLOAD, error
from tests.support.waiting import until


def send(path, **more):
    return "send_file", {"path": path, **more}


async def test_back_off_follows_the_settings_and_a_new_message_retries_at_once(bot):
    await bot.start(
        telegram_delivery_max_retries=3, telegram_delivery_base_delay_ms=100, telegram_delivery_max_delay_ms=60_000
    )
    bot.telegram.break_sending()
    bot.say("ping-a *please*")
    times = [call.at for call in await until(lambda: bot.telegram.attempts[3:] and bot.telegram.attempts)]
    assert [
        later - earlier >= wait for earlier, later, wait in zip(times, times[1:], (0.1, 0.2, 0.4), strict=False)
    ] == [True] * 3
    bot.telegram.mend()  # the next try is two minutes away
    await bot.ping()
    assert bot.texts() == ["Late answer to: “ping-a *please*”\n\npong-a", "pong-n1x"]


async def test_past_the_retry_limit_it_keeps_trying_slowly(bot):
    await bot.start(telegram_delivery_max_retries=1, telegram_delivery_max_delay_ms=50)
    bot.telegram.fail("sendMessage", *[error(502, "Bad Gateway")] * 2)
    assert "pong-a" in await bot.ask("ping-a")
    _, second, third = bot.telegram.attempts
    assert third.at - second.at >= 4


async def test_a_429_is_obeyed_even_when_a_message_comes_in(bot):
    await bot.start()
    bot.telegram.fail("sendMessage", error(429, "Too Many Requests", retry_after=1))
    bot.say("ping-a")
    await until(lambda: bot.telegram.attempts)
    await bot.ping()
    assert bot.texts() == ["pong-a", "pong-n1x"]
    assert bot.telegram.attempts[1].at - bot.telegram.attempts[0].at >= 1


async def test_a_429_on_a_file_holds_for_the_whole_chat(bot):
    (bot.project / "a.txt").write_text("x")
    bot.telegram.fail("sendDocument", error(429, "Too Many Requests", retry_after=1))
    bot.model.script(use(send("a.txt")), hang)
    await bot.start(progress="off")
    bot.say("go")
    await until(lambda: "sending failed" in bot.log)
    await bot.ask("/todos")
    assert bot.telegram.attempts[0].at - bot.telegram.called("sendDocument")[0].at >= 1


async def test_a_200_without_a_result_is_tried_again_and_a_clock_set_back_makes_nothing_late(bot):
    bot.set_clock("2027-03-01T12:00Z")
    bot.telegram.fail("getUpdates", {"ok": False})
    await bot.start()
    bot.set_clock("2027-03-01T04:00Z")
    assert await bot.ask("ping-a") == "pong-a"
    bot.telegram.fail("sendMessage", {"ok": False})
    await bot.ping()


async def test_a_lost_response_gives_a_marked_repeat_and_then_rests(bot):
    await bot.start()
    bot.telegram.fail("sendMessage", *[ACCEPT_AND_CUT] * 3)
    bot.say("ping-a")
    await until(lambda: len(bot.chat()) == 3)
    await bot.ping(1002)
    await bot.ping(1002)
    assert ["Possible repeat" in text for text in bot.texts()] == [False, True, True]


async def test_a_crash_in_mid_send_gives_a_marked_repeat_of_that_piece_only(bot):
    bot.model.script("\n\n".join(word * 12 for word in ("first ", "second ", "third ")))
    await bot.start(telegram_message_chunk_chars=100)
    bot.telegram.fail("sendMessage", None, ACCEPT_AND_HANG)
    bot.say("go")
    await bot.shown("second")
    await bot.restart()
    await bot.shown("third")
    assert [text.split()[0] for text in bot.texts()] == ["first", "second", "(Possible", "third"]
    assert len(bot.model.requests) == 1


async def test_a_permanent_refusal_blocks_nothing_and_is_reported(bot):
    await bot.start()
    bot.telegram.fail("sendMessage", error(403, "Forbidden: bot was blocked by the user"))
    assert "could not deliver my answer" in await bot.ask("ping-a")
    await bot.ping()
    assert "Failed to send: 1" in await bot.ask("/status")


async def test_refused_markup_goes_out_plain_with_its_links_and_is_split_again(bot):
    address = "https://example.com/" + "a" * 60
    bot.model.script(f"**Bold** and [one]({address}) and [two]({address}) end")
    await bot.start(telegram_message_chunk_chars=100)
    bot.telegram.fault = lambda _, params: (
        error(400, "Bad Request: can't parse entities") if "bold" in params.get("entities", "") else None
    )
    bot.say("go")
    await bot.shown("end")
    assert " ".join(bot.texts()) == f"Bold and one ({address}) and two ({address}) end"
    assert len(bot.texts()) > 1


async def test_a_failed_enqueue_is_not_swallowed_and_the_model_is_not_asked_again(bot):
    await bot.start()
    other = sqlite3.connect(bot.state / "state.db", isolation_level=None)
    other.execute("CREATE TRIGGER full BEFORE INSERT ON deliveries BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    bot.say("ping-a")
    await until(lambda: "disk full" in bot.log)
    assert other.execute("SELECT outcome, state FROM turns, receipts").fetchall() == [(None, "taken")]
    other.execute("DROP TRIGGER full")
    other.close()
    await bot.shown("pong-a")
    assert len(bot.model.requests) == 1


@pytest.mark.parametrize(
    ("progress", "expected"),
    [
        ("events", ["Same.", "list_files .", "list_files .", "Same.", "☑ Do the job"]),
        ("brief", ["Same.", "Same.", "☑ Do the job"]),
        ("off", []),
    ],
)
async def test_each_event_is_one_silent_message(bot, progress, expected):
    listing = ("list_files", {})
    thinking = Reply("<think>private</think>Same.", [todo("completed")], {"reasoning_content": "private"})
    bot.model.script(use(listing, listing, text="Same."), thinking, "Done.")
    await bot.start(progress=progress)
    assert await bot.ask("go") == "Done."
    assert bot.texts() == [*expected, "Done."]


async def test_a_backlog_of_tool_calls_shrinks_and_a_reply_goes_ahead_of_progress(bot):
    finish = asyncio.Future()
    bot.model.script(use(*[read(f"f{number}") for number in range(30)], ("list_files", {})), lambda _: finish)
    await bot.start(telegram_delivery_base_delay_ms=60_000, telegram_delivery_max_delay_ms=60_000)
    bot.telegram.break_sending()
    bot.say("go")
    await bot.asked(2)
    await until(lambda: "sending failed" in bot.log)
    bot.telegram.mend()
    await bot.ask("/todos")
    finish.set_result("Done.")
    await bot.shown("Done.")
    first, *calls, shrunk, _ = bot.texts()
    assert first == "No todos."
    assert calls == [f"read_file f{number}" for number in range(len(calls))]
    assert shrunk == f"{31 - len(calls)} tool calls: read_file ×{30 - len(calls)}, list_files ×1"


async def test_a_file_goes_out_as_it_was_when_the_tool_was_called(bot):
    (bot.project / "报告 (1).txt").write_text("then")
    bot.model.script(
        use(send("报告 (1).txt", caption="c" * 2000), todo(), write("报告 (1).txt", "now"), todo("completed")), "Done."
    )
    await bot.start()
    bot.telegram.break_sending()
    bot.say("go")
    await until(lambda: "ended: done" in bot.log)
    assert "queued but has not arrived" in bot.model.last.results[0]
    await bot.stop()
    bot.telegram.mend()
    await bot.start()
    await bot.shown("Done.")
    assert [(b.file_name, b.content) for b in bot.chat() if b.file_name] == [("报告 (1).txt", b"then")]
    assert bot.showing("c" * 2000)
    assert not list(bot.state.glob("telegram/outgoing/*/*"))


async def test_the_model_learns_why_a_file_was_not_sent(bot):
    with open(bot.project / "big.bin", "wb") as big:
        big.truncate(MAX_UPLOAD + 1)
    (bot.project / "empty.txt").touch()
    (bot.project / "fine.txt").write_text("x")
    await bot.start()
    bot.telegram.fail("sendDocument", error(413, "Request Entity Too Large"))
    bot.model.script(use(*map(send, ("big.bin", "empty.txt", ".", "missing", "fine.txt"))), "Done.")
    bot.say("go")
    await bot.shown("Done.")
    codes = [result.split()[1] for result in bot.model.last.results]
    assert codes == ["FILE_TOO_LARGE:", "EMPTY_FILE:", "NOT_A_FILE:", "NOT_FOUND:", "NOT_SENT:"]
    assert len(bot.telegram.called("sendDocument")) == 1


async def test_a_reaction_typing_and_a_draft_show_during_work(bot):
    go_on = asyncio.Event()
    bot.model.script(Reply("First **half**. Second half.....", pause=go_on.wait()))
    await bot.start(telegram_typing_interval_ms=20)
    message = bot.say("go")
    [draft] = await until(lambda: bot.telegram.called("sendMessageDraft"))
    await until(lambda: bot.telegram.called("sendChatAction")[5:])
    assert draft.params["text"] == "First half."
    assert bot.telegram.called("setMessageReaction")[0].params["message_id"] == str(message["message_id"])
    go_on.set()
    assert await bot.next_text() == "First half. Second half....."


async def test_none_of_those_can_block_the_answer(bot):
    extras = ("setMessageReaction", "sendChatAction", "sendMessageDraft")
    bot.model.script(Reply("The answer", pause=until(lambda: all(map(bot.telegram.called, extras)))))
    bot.telegram.fault = lambda method, _: HANG if method in extras else None
    await bot.start()
    bot.say("go")
    await until(lambda: bot.showing("The answer"), patience=8)  # before any of them would time out


async def test_a_premature_answer_is_neither_sent_nor_streamed(bot):
    typing_a_while = until(lambda: bot.telegram.called("sendChatAction")[25:])
    bot.model.script(
        use(todo(), write("a.py", "x = 1")),
        Reply("Premature answer", pause=typing_a_while),
        use(shell("python a.py", check=True), todo("completed")),
        "Real answer",
    )
    await bot.start(telegram_typing_interval_ms=20)
    assert (await bot.ask("go")).startswith("Real answer")
    assert "Premat" not in repr(bot.telegram.calls)


async def test_a_send_under_way_is_allowed_to_end_at_shutdown(bot):
    bot.model.script("Answer.", hang)
    await bot.start()
    bot.say("go")
    await until(lambda: bot.telegram.attempts)
    await bot.restart(signal.SIGTERM)
    await bot.ask("/todos")
    assert bot.texts() == ["Answer.", "No todos."]


async def test_an_upload_that_hangs_holds_up_no_command_and_stop_ends_it(bot):
    (bot.project / "a.txt").write_text("x")
    bot.telegram.fail("sendDocument", HANG)
    bot.model.script(use(send("a.txt")))
    await bot.start()
    bot.say("go")
    await until(lambda: bot.telegram.called("sendDocument"))
    assert "Working" in await bot.ask("/status")
    assert await bot.ask("/stop") == "Stopped."
    await bot.ping()
    await until(lambda: not list(bot.state.glob("telegram/outgoing/*/*")))
    assert len(bot.telegram.called("sendDocument")) == 1


async def test_text_passes_a_file_that_keeps_failing_and_the_file_still_arrives(bot):
    (bot.project / "a.txt").write_text("x")
    bot.telegram.fault = lambda method, _: error(504, "Gateway Timeout") if method == "sendDocument" else None
    bot.model.script(use(send("a.txt")), "Done.")
    await bot.start(telegram_delivery_max_retries=2)
    assert await bot.ask("go") == "(a.txt has not gone out yet. I keep trying.)\n\nDone."
    bot.telegram.mend()
    await bot.ping()
    await until(lambda: [bubble for bubble in bot.chat() if bubble.file_name])
