"""The Telegram service: starting, polling and stopping."""

import itertools
import json
import signal
import sqlite3
import time

import aiohttp
import pytest

from tests.support.model_server import hang
from tests.support.proxy import HOST, Proxy
from tests.support.stage import OWNER, STRANGER
from tests.support.telegram_server import HANG, TOKEN, error
from tests.support.waiting import until


async def test_a_second_instance_is_refused_by_name_and_a_stale_file_is_replaced(bot):
    pid_file = bot.state / "telegram" / "service.pid"
    pid_file.parent.mkdir(parents=True)
    pid_file.write_text("1\nleft over from a crash")
    await bot.start()
    status, output = await bot.run()
    assert status == 1
    assert f"already running in this project as PID {bot.process.pid}" in output
    assert int(pid_file.read_text()) == bot.process.pid
    await bot.restart()
    assert int(pid_file.read_text()) == bot.process.pid


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
async def test_a_signal_ends_the_service_cleanly_and_the_task_resumes(bot, how):
    bot.model.script(hang)
    await bot.start()
    bot.say("ping-a")
    await bot.asked()
    assert await bot.stop(how) == 0
    assert bot.texts() == []
    await bot.start()
    await bot.ping()
    assert len(bot.showing("pong-a")) == 1


async def test_strangers_and_groups_get_no_turn_command_or_download(bot):
    await bot.start()
    bot.say("ping-a", STRANGER)
    bot.say("/status", STRANGER)
    bot.telegram.send_file(STRANGER, "a.txt", b"x")
    bot.say("ping-b", chat={"id": -5, "type": "group"})
    await bot.ping()
    assert len(bot.model.requests) == len(bot.telegram.bubbles) == 1
    assert not bot.telegram.called("getFile")
    assert f"ignored a message from {STRANGER}" in bot.log


async def test_an_empty_allow_list_admits_nobody(bot):
    await bot.start(telegram_allowed_user_ids=None)
    bot.say("ping-a")
    await until(lambda: f"ignored a message from {OWNER}" in bot.log and bot.telegram.settled)
    assert not bot.model.requests
    assert "nobody is admitted" in bot.log


async def test_someone_taken_off_the_list_has_no_task_resumed(bot):
    bot.model.script(hang)
    await bot.start()
    bot.say("ping-a", 1002)
    await bot.asked()
    await bot.restart(telegram_allowed_user_ids=OWNER)
    await bot.ping()
    assert len(bot.model.requests) == 2
    assert not bot.chat(1002)


async def test_a_backlog_is_handled_in_order_with_its_sending_times(bot):
    for number, key in enumerate("abc"):
        bot.say(f"ping-{key}", date=1_800_000_000 + 60 * number)
    await bot.start(timezone="Asia/Shanghai", telegram_polling_limit=2)
    assert await bot.next_text() == "pong-a pong-b pong-c"
    assert "[Fri 2027-01-15 16:01 +0800] ping-b" in bot.model.last.said()
    assert {call.params["limit"] for call in bot.telegram.called("getUpdates")} == {"2"}


async def test_a_replayed_update_does_nothing(bot):
    await bot.start()
    message = bot.say("ping-a")
    await bot.shown("pong-a")
    await bot.restart(signal.SIGTERM)
    bot.telegram.push(message=message)
    await bot.ping()
    assert len(bot.texts()) == 2
    assert bot.model.last.said().count("ping-a") == 1


async def test_the_offset_is_stored_and_nothing_is_confirmed_that_could_not_be_stored(bot):
    await bot.start()
    await bot.ping()
    with sqlite3.connect(bot.state / "state.db") as other:
        other.execute("CREATE TRIGGER full BEFORE INSERT ON offsets BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    bot.say("ping-a")
    await until(lambda: "disk full" in bot.log)
    await bot.stop(signal.SIGKILL)
    assert len(bot.telegram.updates) == 1
    with other:
        other.execute("DROP TRIGGER full")
    other.close()
    polls = len(bot.telegram.called("getUpdates"))
    await bot.start()
    await bot.shown("pong-a")
    assert bot.telegram.called("getUpdates")[polls].params["offset"] == "500001"


@pytest.mark.parametrize("token", [None, "7000000001:Revoked-and-made-anew", "7000000002:AnotherBotEntirely"])
async def test_ids_that_start_over_are_not_skipped(bot, token):
    await bot.start()
    await bot.ping()
    await until(lambda: bot.telegram.settled)
    await bot.stop()
    bot.telegram.token = token or bot.telegram.token
    # Just below the old offset, where a stale one would confirm the new updates unseen.
    bot.telegram.next_update_id = 499_995 if token else 5
    bot.telegram.message_ids = itertools.count(1)
    bot.say("ping-a")
    await bot.start(telegram_token=bot.telegram.token)
    await bot.shown("pong-a")
    await bot.ping()


async def test_a_hung_poll_is_abandoned(bot):
    await bot.start(telegram_polling_timeout_seconds=1)
    bot.telegram.fail("getUpdates", HANG)
    await bot.ping()
    await bot.ping()
    assert "no answer in time" in bot.log
    assert bot.telegram.called("getUpdates")[-1].params["timeout"] == "1"


async def test_both_kinds_of_conflict_are_survived_and_told_apart(bot):
    bot.telegram.webhook = True
    bot.say("ping-a")
    await bot.start()
    await bot.shown("pong-a")
    assert "webhook" in bot.log
    async with aiohttp.ClientSession() as other:
        while "another program" not in bot.log:  # it displaces only a poll that is waiting
            await other.post(f"{bot.env['ATHLETE_TELEGRAM_API_BASE_URL']}/bot{TOKEN}/getUpdates")
    await bot.ping()
    assert "another program is polling" in await bot.ask("/status")
    assert "another program is polling" in (await bot.cli("status"))[1]
    assert len(bot.telegram.called("deleteWebhook")) == 1


async def test_polling_backs_off_and_obeys_a_429(bot):
    bot.telegram.fail("getUpdates", error(502, "Bad Gateway"), error(429, "Too Many Requests", retry_after=1))
    await bot.start(telegram_polling_retry_backoff_ms=200)
    await bot.ping()
    first, second, third = (call.at for call in bot.telegram.called("getUpdates")[:3])
    assert second - first >= 0.2
    assert third - second >= 1


async def test_a_malformed_update_does_not_block_its_batch(bot):
    bot.telegram.push(message={"chat": {"id": OWNER, "type": "private"}, "text": "no id, no date"})
    bot.telegram.push(poll={"id": "1"})
    bot.say("ping-a \ud83d")
    await bot.start()
    await bot.shown("pong-a")
    assert "malformed" in bot.log


async def test_a_rejected_token_is_one_clear_line(bot):
    bot.telegram.token = "1:other"
    status, output = await bot.run()
    assert status == 1
    assert output.splitlines()[-1].startswith("athlete: Telegram rejected ATHLETE_TELEGRAM_TOKEN")


async def test_the_menu_is_registered_in_both_languages(bot):
    await bot.start()
    english, chinese = await until(lambda: (calls := bot.telegram.called("setMyCommands"))[1:] and calls)
    names = {entry["command"] for entry in json.loads(english.params["commands"])}
    assert names >= {"stop", "new", "later", "todos", "session", "config", "runtime", "status", "help", "start"}
    assert chinese.params["language_code"] == "zh"


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [("ATHLETE_TELEGRAM_PROXY_URL", "http"), ("ATHLETE_TELEGRAM_PROXY_URL", "socks5"), ("ALL_PROXY", "socks")],
)
async def test_the_proxy_covers_polling_sending_and_downloads_but_not_a_local_model(bot, variable, scheme):
    async with Proxy(bot.telegram_port) as proxy:
        bot.env[variable] = f"{scheme}://127.0.0.1:{proxy.port}"
        await bot.start(telegram_api_base_url=f"http://{HOST}")
        bot.telegram.send_file(OWNER, "a.txt", b"through the proxy", "ping-a")
        await bot.shown("pong-a")
        await bot.stop()
    for expected in (b"getUpdates", b"sendMessage", b"through the proxy"):
        assert expected in proxy.traffic
    assert b"chat/completions" not in proxy.traffic


async def test_chats_run_side_by_side(bot):
    bot.model.script(hang)
    await bot.start()
    bot.say("ping-a")
    await bot.asked()
    await bot.ping(1002)
    assert "ping-a" not in bot.model.last.said()


@pytest.mark.parametrize("damage", ["garbage", "newer"])
async def test_a_database_that_cannot_be_used_is_left_alone(bot, damage):
    bot.state.mkdir()
    path = bot.state / "state.db"
    if damage == "garbage":
        path.write_bytes(b"not a database" * 100)
    else:
        sqlite3.connect(path).execute("PRAGMA user_version = 999").connection.close()
    before = path.read_bytes()
    status, output = await bot.run()
    assert (status, len(output.splitlines())) == (1, 1)
    assert "state.db" in output
    assert path.read_bytes() == before


async def test_a_flood_meets_its_limit_while_other_chats_answer(bot):
    bot.model.brain = lambda request: hang(request) if "flood" in request.said() else "Here."
    now = int(time.time())
    await bot.start()
    for number in range(1100):
        bot.say(f"flood {number}", date=now)
    await bot.shown("1000 messages")
    assert await bot.ask("hello", 1002) == "Here."
    assert await bot.ask("/stop") == "Stopped."
    assert len(bot.showing("1000 messages")) == 1
