"""What is particular to Feishu. The behaviour that it shares with Telegram is tested on both."""

import base64
import contextlib
import json
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from athlete.feishu import outbound
from athlete.gateway.channel import Outbound, Part
from tests.support.feishu_server import APP_ID, bad_gateway, refusal
from tests.support.model_server import hang, todo, use
from tests.support.proxy import HOST, Proxy
from tests.support.stage import OWNER, STRANGER
from tests.support.telegram_server import ACCEPT_AND_CUT, ACCEPT_AND_HANG, HANG
from tests.support.waiting import until

PNG = b"\x89PNG picture"


@pytest.fixture
def channel():
    return "feishu"


# The connection


async def test_an_event_in_fragments_is_stored_acknowledged_and_reacted_to(bot):
    await bot.start()
    message = bot.feishu.message(OWNER, "ping-a 你好")
    frame = bot.feishu.push(message, fragments=7)
    await bot.shown("pong-a")
    await until(lambda: bot.feishu.reactions and bot.feishu.acks)
    assert bot.feishu.acks == {frame: 200}
    assert bot.feishu.reactions == [(message["message_id"], "OnIt")]
    assert await bot.ask("/stop") == "当前没有正在运行的任务。"


async def test_what_cannot_be_stored_is_not_acknowledged(bot):
    await bot.start()
    other = sqlite3.connect(bot.state / "state.db", isolation_level=None)
    other.execute("CREATE TRIGGER full BEFORE INSERT ON receipts BEGIN SELECT RAISE(ABORT, 'disk full'); END")
    message = bot.say("ping-a")
    assert list((await until(lambda: bot.feishu.acks)).values()) == [500]
    other.execute("DROP TRIGGER full")
    other.close()
    bot.feishu.push(message)
    await bot.shown("pong-a")


async def test_a_redelivery_after_a_restart_does_nothing(bot):
    await bot.start()
    message = bot.say("ping-a")
    await bot.shown("pong-a")
    await bot.restart()
    bot.feishu.push(message)
    await bot.ping()
    assert len(bot.texts()) == len(bot.model.requests) == 2


async def test_strangers_groups_and_other_events_are_acknowledged_and_ignored(bot):
    await bot.start()
    bot.feishu.send_file(STRANGER, "a.txt", b"x", "ping-a")
    bot.feishu.push(bot.feishu.message(OWNER, "ping-b"), chat_type="group")
    bot.feishu.push(bot.feishu.message(OWNER, "ping-c"), event_type="im.message.message_read_v1")
    assert await bot.ask("ping-d") == "pong-d"
    await until(lambda: list(bot.feishu.acks.values()) == [200] * 4)
    assert not bot.feishu.called("resource")
    assert f"ignored a message from ou_{STRANGER}" in bot.log


@pytest.mark.parametrize("gap", ["restart", "reconnect"])
async def test_missed_messages_are_caught_up_in_order_and_history_is_not_polled(bot, gap):
    bot.feishu.redelivers = False
    bot.feishu.message(OWNER, "ping-before_the_bot_was_set_up", create_time="1000")
    await bot.start()
    await bot.ping()
    assert not bot.feishu.called("history")
    if gap == "restart":
        await bot.stop(signal.SIGKILL)
    keys = [f"m{number}" for number in range(120)]
    for key in keys:
        bot.feishu.message(OWNER, f"ping-{key}")
    bot.feishu.message(OWNER, "ping-recalled", deleted=True)
    bot.feishu.redelivers = True
    await (bot.start() if gap == "restart" else bot.feishu.disconnect())
    bot.say("ping-live")
    await bot.shown("pong-live")
    assert " ".join(bot.texts()[1:]).split() == [f"pong-{key}" for key in [*keys, "live"]]
    await bot.ping()
    assert len(bot.feishu.called("history")) == 3


async def test_a_live_event_is_acknowledged_while_history_hangs_and_the_gap_is_not_forgotten(bot):
    await bot.start()
    await bot.ping()
    await bot.stop()
    missed = bot.feishu.message(OWNER, "ping-missed")
    bot.feishu.fail("history", HANG)
    await bot.start()
    frame = bot.feishu.push(bot.feishu.message(OWNER, "ping-live", create_time=str(int(missed["create_time"]) + 10**7)))
    await until(lambda: frame in bot.feishu.acks, patience=3)
    await bot.restart()
    await bot.shown("pong-missed")


async def test_a_late_stop_never_ends_a_newer_task_and_covers_an_older_one(bot):
    bot.model.script(hang)
    await bot.start()
    older, stop = bot.feishu.message(OWNER, "ping-older"), bot.feishu.message(OWNER, "/stop")
    bot.say("newer")
    await bot.asked()
    bot.feishu.push(stop)
    bot.feishu.push(older)
    await bot.shown("only after your /stop")
    assert "arrived late" in bot.texts()[0]
    assert not bot.model.last.abandoned


async def test_a_late_stop_spares_what_was_steered_resumed_or_queued_after_it(bot):
    bot.model.script(hang, hang, hang)
    await bot.start(language="en")
    bot.say("first")
    await bot.asked()
    await bot.ask("/later second")
    late = [bot.feishu.message(OWNER, text) for text in ("/stop", "/stop", "/later clear")]
    bot.say("and this")
    await bot.asked(2)
    bot.feishu.push(late[0])
    await bot.shown("arrived late")
    await bot.ask("/stop")
    await bot.ask("/later resume")
    await bot.asked(3)
    await bot.ask("/later third")
    bot.feishu.push(late[1])
    bot.feishu.push(late[2])
    await bot.shown("dropped: 0")
    assert len(bot.showing("arrived late")) == 2
    assert not bot.model.last.abandoned


async def test_work_waits_for_a_history_that_fails_at_first(bot):
    bot.model.script(hang)
    await bot.start(language="en")
    bot.say("go")
    await bot.asked()
    await bot.stop(signal.SIGKILL)
    bot.feishu.message(OWNER, "/stop")
    bot.feishu.message(OWNER, "ping-first")
    bot.say("ping-second")
    bot.feishu.fail("history", bad_gateway, bad_gateway)
    await bot.start()
    await bot.shown("pong-first pong-second")


async def test_a_socks_proxy_that_hangs_up_loses_nothing(bot):
    async with Proxy(bot.feishu_port) as proxy:
        bot.env["ALL_PROXY"] = f"socks5://127.0.0.1:{proxy.port}"
        await bot.start(feishu_api_base_url=f"http://{HOST}")

        def cut(_):
            proxy.hang_ups = 3
            for client in proxy.clients:
                client.close()
            return "The answer."

        bot.model.script(cut)
        assert await bot.ask("go") == "The answer."
        await bot.ping()


async def test_a_proxy_password_is_decoded_for_the_socket(bot):
    async with Proxy(bot.feishu_port) as proxy:
        bot.env["ALL_PROXY"] = f"http://me:p%40s%2Fs@127.0.0.1:{proxy.port}"
        await bot.start(feishu_api_base_url=f"http://{HOST}")
        assert base64.b64encode(b"me:p@s/s") in proxy.traffic.partition(b"ONNECT")[2]


async def test_a_missing_upload_scope_does_not_hold_up_the_answer(bot):
    (bot.project / "a.txt").write_text("a")
    bot.feishu.broken["upload"] = refusal(99991672)
    bot.model.script(use(("send_file", {"path": "a.txt"})), "Here.")
    await bot.start(language="en")
    assert await bot.ask("go") == "(a.txt has not gone out yet. I keep trying.)\n\nHere."


async def test_it_reconnects_through_hanging_discovery_refusals_and_lost_pongs(bot):
    bot.feishu.config["PingInterval"] = 1
    await bot.start()
    limit = {"handshake-status": "514", "handshake-msg": "too many", "handshake-autherrcode": "1000040350"}
    bot.feishu.fail("endpoint", HANG, bad_gateway, refusal(1000040345, 200))
    bot.feishu.fail("ws", lambda: web.Response(status=400, headers=limit))
    bot.feishu.answers_pings = False
    await until(lambda: "no answer to two pings" in bot.log)
    bot.feishu.answers_pings = True
    await bot.ping()
    assert "too many (1000040350)" in bot.log
    assert await bot.stop() == 0


async def test_replies_of_the_wrong_shape_are_tried_again(bot):
    def empty():
        return web.json_response({"code": 0, "data": None})

    bot.feishu.fail("endpoint", empty, refusal(99991400, 200))
    bot.feishu.broken["token"] = empty
    await bot.start()
    bot.say("ping-a")
    await until(lambda: "no token was given" in bot.log)
    bot.feishu.mend()
    await bot.shown("pong-a")


async def test_tidying_lets_no_finished_task_run_again(bot):
    long_ago = int(time.time() - 200 * 86400) * 1000
    await bot.start()
    for number, text in enumerate(["/help", "ping-old"]):
        await bot.ask(text, create_time=str(long_ago + number))
    await bot.ping()
    await bot.restart()
    with contextlib.closing(sqlite3.connect(bot.state / "state.db")) as db:
        await until(lambda: db.execute("SELECT id FROM receipts").fetchall() == [(1,), (3,)])
    bot.feishu.push(next(each for each in bot.feishu.messages.values() if "ping-old" in each["body"]["content"]))
    await bot.ping()
    assert bot.model.last.said().count("ping-old") == 1


async def test_wrong_credentials_are_one_clear_line(bot):
    bot.configure(feishu_app_secret="wrong-secret")
    status, output = await bot.run()
    assert status == 1
    assert output.splitlines()[-1].startswith("athlete: Feishu rejected ATHLETE_FEISHU_APP_ID or")


@pytest.mark.parametrize("scheme", ["http", "socks"])
async def test_the_systems_proxy_covers_the_socket_and_the_api(bot, scheme):
    async with Proxy(bot.feishu_port) as proxy:
        bot.env["ALL_PROXY"] = f"{scheme}://127.0.0.1:{proxy.port}"
        await bot.start(feishu_api_base_url=f"http://{HOST}")
        await bot.ping()
        await bot.stop()
    assert b"GET /ws/v2" in proxy.traffic


# Receiving


async def test_every_part_of_a_post_reaches_the_model(bot):
    store = bot.feishu.store
    row = [
        {"tag": "text", "text": "ping-a "},
        {"tag": "a", "text": "site", "href": "https://example.com"},
        {"tag": "at", "user_id": "@_user_1"},
        {"tag": "emotion", "emoji_type": "SMILE"},
        {"tag": "img", "image_key": store(PNG, "image")},
        {"tag": "media", "file_key": store(b"v"), "image_key": "img_cover"},
        {"tag": "hologram", "text": "new"},
        {"tag": "media"},
    ]
    rows = [
        row,
        [{"tag": "hr"}],
        [{"tag": "code_block", "language": "GO", "text": "x := 1"}],
        [{"tag": "md", "text": "**b**"}],
    ]
    files = [{"file_key": store(b"pdf"), "file_name": "报告 (1).pdf"}]
    await bot.start()
    post = {"zh_cn": {"title": "Title", "content": rows}, "files": files}
    bot.say(None, kind="post", content=post, mentions=[{"key": "@_user_1", "name": "Bot"}])
    await bot.shown("pong-a")
    first_row = "ping-a site (https://example.com)@Bot:SMILE:[image 1][file 2][hologram: new][media]"
    assert f"Title\n{first_row}\n---\n```go\nx := 1\n```\n**b**" in bot.model.last.said()
    assert sorted(path.name for path in bot.state.glob("people/owner/received/*/*")) == [
        "image.png",
        "video.mp4",
        "报告 (1).pdf",
    ]
    assert bot.model.last.images[0].startswith("data:image/png")


async def test_media_arrive_as_files_and_other_kinds_are_explained(bot):
    store = bot.feishu.store
    await bot.start()
    assert "(sticker)" in await bot.ask(None, kind="sticker", content={"file_key": "k"})
    assert "(unreadable text)" in await bot.ask(None, kind="text", content={"odd": 1})
    bot.say(None, kind="image", content={"image_key": store(b"jpeg", "image")})
    bot.say(None, kind="audio", content={"file_key": store(b"a"), "duration": 1})
    bot.say(None, kind="media", content={"file_key": store(b"v"), "file_name": "clip.mov"})
    bot.feishu.send_file(OWNER, "data.json", b'{"code": 99991663}')
    await bot.ping()
    stored = {path.name: path.read_bytes() for path in bot.state.glob("people/owner/received/*/*")}
    assert stored == {"image.jpg": b"jpeg", "voice.ogg": b"a", "clip.mov": b"v", "data.json": b'{"code": 99991663}'}
    bot.feishu.fail("resource", refusal(234037))
    bot.feishu.send_file(OWNER, "big.zip", b"x", "ping-big")
    await bot.shown("pong-big")
    assert bot.showing("100 MB") and "big.zip, but you do not have it" in bot.model.last.said()


async def test_quotes_and_merged_forwards_are_fetched(bot):
    bot.model.script("A **card** answer")
    await bot.start()
    await bot.ask("first")
    card = list(bot.feishu.messages)[-1]
    file = bot.feishu.message(OWNER, kind="file", content={"file_key": bot.feishu.store(b"x"), "file_name": "old.txt"})
    merged = bot.feishu.message(OWNER, kind="merge_forward")
    merged["body"]["content"] = "Merged and Forwarded Message"
    for child in ({"text": "/stop"}, {"kind": "image", "content": {"image_key": "img_x"}}):
        bot.feishu.message(7, upper_message_id=merged["message_id"], **child)
    bot.feishu.push(merged)
    for parent in (card, file["message_id"], "om_gone"):
        bot.say("about this", parent_id=parent)
    await bot.ping()
    said = bot.model.last.said()
    for expected in (
        "ou_7 (",
        "): /stop",
        "lets no bot download",
        "> A **card** answer",
        "old.txt ]",
        "could not be fetched",
    ):
        assert expected in said


# Sending


async def test_progress_is_brief_by_default(bot):
    bot.model.script(use(("list_files", {}), todo("completed")), "Done.")
    await bot.start(progress=None)
    bot.say("go")
    await bot.shown("Done.")
    assert bot.texts() == ["☑ Do the job", "Done."]


async def test_progress_keeps_to_five_messages_a_second(bot):
    bot.model.script(use(*[("list_files", {})] * 6), hang)
    await bot.start(progress="events")
    bot.say("go")
    bubbles = await until(lambda: bot.chat()[5:] and bot.chat())
    assert bubbles[5].at - bubbles[0].at > 1


async def test_a_refused_card_becomes_a_post_and_then_text(bot):
    tables = "| a |\n|---|\n| 1 |\n\n" * 6
    bot.model.script(tables, tables, "**An unknown code.**")
    await bot.start()
    await bot.ask("go")
    bot.feishu.fail("send", None, refusal(230001))
    await bot.ask("again")
    bot.feishu.fail("send", refusal(99992402))
    await bot.ask("and again")
    bot.feishu.fail("send", refusal(99992402))
    await bot.ping()  # it has no plainer form, and is not lost
    assert [kind for kind, _ in bot.feishu.sent] == ["post", "text", "post", "text"]
    assert [text.count("| 1 |") for text in bot.texts()] == [6, 6, 0, 0]


@pytest.mark.parametrize("loss", [ACCEPT_AND_CUT, ACCEPT_AND_HANG], ids=["lost response", "crash in mid-send"])
async def test_a_send_that_may_have_arrived_makes_no_repeat(bot, loss):
    await bot.start()
    bot.feishu.fail("send", loss)
    await bot.ask("ping-a")
    if loss == ACCEPT_AND_HANG:
        await bot.restart()
    await bot.ping()
    assert bot.texts() == ["pong-a", "pong-n1x"]
    assert len(bot.feishu.called("send")) == 3


async def test_a_rejected_token_is_refreshed_and_a_rate_limit_obeyed(bot):
    await bot.start()
    await bot.ping()
    bot.feishu.tokens.clear()
    bot.feishu.fail("send", refusal(99991400, **{"x-ogw-ratelimit-reset": "2"}))
    await bot.ping()
    limited, retried = bot.feishu.called("send")[-2:]
    assert retried.at - limited.at >= 2
    assert len(bot.feishu.called("token")) == 2


@pytest.mark.parametrize(("code", "fix"), [(99991672, "im:message:send_as_bot"), (230013, "availability range")])
async def test_what_the_owner_must_fix_is_logged_once_and_the_answer_waits(bot, code, fix):
    await bot.start()
    bot.feishu.broken["send"] = refusal(code)
    bot.say("ping-a")
    await until(lambda: bot.feishu.called("send")[1:])
    bot.feishu.mend()
    await bot.shown("pong-a")
    assert bot.log.count(fix) == 1


async def test_moderation_ends_one_message_and_is_reported(bot):
    await bot.start()
    bot.feishu.fail("send", refusal(230028))
    assert "code 230028" in await bot.ask("ping-a")
    bot.feishu.fail("send", refusal(230028))
    bot.model.script("refused " * 2400 + "\nThe rest." + " more" * 500)
    assert (await bot.ask("go")).endswith("more")
    await bot.shown("could not deliver a part of my answer")
    await bot.ping()


async def test_files_keep_their_names_and_an_image_falls_back_to_a_file(bot):
    files = {"报告 (1).pdf": b"pdf", "refused.png": PNG, "fine.png": PNG, "big.png": bytes(10 * 2**20 + 1)}
    for name, content in files.items():
        (bot.project / name).write_bytes(content)
    await bot.start()
    bot.feishu.fail("upload", None, refusal(234011))
    await bot.try_calls(*(("send_file", {"path": name}) for name in files))
    assert [bubble.file_name for bubble in bot.chat()[:4]] == ["报告 (1).pdf", "refused.png", "(image)", "big.png"]
    assert [bubble.content for bubble in bot.chat()[:4]] == list(files.values())


def forms(text, style="markdown"):
    """The content of each piece, in its best form and in every plainer one."""
    pieces = outbound.render(Outbound([Part(text, style)]))
    while pieces:
        yield [outbound.content(piece, "") for piece in pieces]
        pieces = [simpler for piece in pieces if piece["form"] != "text" for simpler in outbound.simplify(piece)]


@pytest.mark.parametrize("style", ["markdown", "plain", "code"])
def test_a_mention_is_never_live(style):
    for contents in forms('**hi** <at user_id="all"></at> `<AT id=all>` @_all\n```\n<at id=all></at>\n```', style):
        sent = json.dumps(contents).lower()
        assert "<at" not in sent and "@_all" not in sent


def test_what_feishu_would_swallow_is_escaped_outside_code():
    [(_, card)] = next(forms("**a** List<T> ![alt](https://example.com/a.png) `Map<K>` __init__\n```\n<div>\n```"))
    assert card["body"]["elements"][0]["content"] == (
        "**a** List&#60;T> &#33;[alt](https://example.com/a.png) `Map<K>` &#95;&#95;init__\n\n```\n<div>\n```"
    )


@pytest.mark.parametrize(
    "text",
    [
        "`List<Person>`",
        "`a\n<T>`",
        f"`{'x' * 600}<T>`",
        "**See** https://example.com/__init__.py",
        "```\n<Person />\n```",
    ],
)
def test_code_and_addresses_are_left_as_they_are(text):
    [(_, card)] = next(forms(text))
    assert card["body"]["elements"][0]["content"] == text


def test_a_long_fence_in_a_list_is_reopened_too():
    source = "- item\n\n  ```sh\n" + "  echo <T>\n" * 4000 + "  ```\n- last"
    texts = [card["body"]["elements"][0]["content"] for _, card in next(forms(source))]
    assert all(text.count("```") in (0, 2) for text in texts)
    assert "".join(texts).count("echo <T>") == 4000 and texts[-1].endswith("- last")


def test_a_long_block_is_split_with_its_fence_reopened():
    code = [f'print("第 {number} 行")' for number in range(3000)]
    texts = [
        card["body"]["elements"][0]["content"] for _, card in next(forms("```python\n" + "\n".join(code) + "\n```"))
    ]
    assert len(texts) > 3
    assert all(text.startswith("```python\n") and text.endswith("\n```") for text in texts)
    assert [line for text in texts for line in text.split("\n")[1:-1]] == code


_RUNS = st.tuples(
    st.sampled_from(['"', "<a", "<at ", "中", "x\n", "x\n\n", "```\n", "| x |\n|---|\n", "😀", "\\"]),
    st.sampled_from([1, 2, 3000]),
)


@given(st.lists(_RUNS, min_size=1, max_size=4))
def test_every_piece_fits_its_encoded_limit_and_no_text_is_lost(runs):
    text = "".join(atom * (min(count, 20) if "\n" in atom else count) for atom, count in runs)
    for contents in list(forms(text))[:2]:
        for _, content in contents:
            assert len(json.dumps(json.dumps(content, ensure_ascii=False), ensure_ascii=False).encode()) < 29_000
    sent = json.dumps(next(forms(text)), ensure_ascii=False)
    assert all(sent.count(character) >= text.count(character) for character in "中😀")


# Beside Telegram


async def test_one_process_serves_both_and_one_channels_failure_leaves_the_other_up(bot):
    bot.command = ["serve"]
    async with Proxy(bot.telegram_port) as proxy:
        await bot.start(telegram_proxy_url=f"http://127.0.0.1:{proxy.port}", telegram_api_base_url=f"http://{HOST}")
        await bot.ping()
        assert (await bot.run("feishu", "serve"))[0] == 1
        bot.telegram.say(OWNER, "ping-t")
        await until(lambda: bot.telegram.bubbles)
        bot.telegram.token = "1:revoked"
        bot.telegram.say(OWNER, "/help")
        await until(lambda: "telegram has stopped: Telegram rejected" in bot.log)
    assert b"open-apis" not in proxy.traffic
    await bot.ping()
    assert await bot.stop() == 0


@pytest.mark.parametrize(("channel", "unused"), [("telegram", "lark_oapi"), ("feishu", "telegram")])
async def test_a_service_loads_only_its_own_channel(bot, unused):
    bot.env["PYTHONPROFILEIMPORTTIME"] = "1"
    await bot.start()
    modules = [line.rpartition("| ")[2].strip() for line in bot.log.splitlines() if line.startswith("import time")]
    assert not [name for name in modules if name.partition(".")[0] == unused]
    assert not {"rich.console", "cryptography.hazmat.bindings", "mcp", "lxml", "PIL", "bs4"} & set(modules)
    assert 100 < len(modules) < 1000


def test_the_parts_of_the_sdk_are_those_of_a_normal_import():
    describe = (
        "from athlete.feishu import sdk; import inspect, sys;"
        "print([inspect.getmodule(getattr(sdk, name)) for name in sdk.__all__ if name != 'Frame']);"
        f"print(sdk.Frame(SeqID=1, LogID=2, service=3, method=1, payload={APP_ID.encode()}).SerializeToString());"
        "print(sum(name.startswith('lark_oapi') for name in sys.modules))"
    )
    partial, whole = (
        subprocess.check_output([sys.executable, "-c", first + describe], text=True, cwd=Path.home()).splitlines()
        for first in ("", "import lark_oapi;")
    )
    assert partial[:2] == whole[:2]
    assert int(partial[2]) < 150 < int(whole[2])
