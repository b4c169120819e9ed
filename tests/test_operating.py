import asyncio
import os
import re
import shutil
import sqlite3
import subprocess
import sys

import pytest

from tests.support.feishu_server import APP_ID, APP_SECRET
from tests.support.model_server import API_KEY, shell, use
from tests.support.screen import Screen
from tests.support.stage import OTHER, OWNER, STRANGER
from tests.support.telegram_server import TOKEN
from tests.support.waiting import until


async def code_on(screen):
    return (await until(lambda: re.search(r"The code is (\w+)", screen.text)))[1]


async def test_a_first_run_asks_checks_pairs_and_carries_on(bot):
    url = bot.env["ATHLETE_BASE_URL"]
    bot.configure(**dict.fromkeys(("base_url", "api_key", "model", "telegram_token", "telegram_allowed_user_ids")))
    with Screen(bot, "telegram", "serve") as screen:
        for key in ("sk-wrong-key-123456", API_KEY):
            await screen.answer("Provider", f"{url}/")
            await screen.answer("API key", key)
        await screen.answer("Model", "test")
        for token in ("nonsense", "1:wrong", TOKEN):
            await screen.answer("Bot token", token)
        code = await code_on(screen)
        assert f"https://t.me/test_bot?start={code}" in screen.text
        for guess in [*(f"AAAAAAA{number}" for number in range(5)), code]:
            bot.say(guess, STRANGER)
        await until(lambda: bot.telegram.settled)
        bot.say(code.lower())
        await bot.ping()
        assert not any(secret.encode() in screen.raw for secret in (API_KEY, TOKEN, "sk-wrong", "Warning"))
        assert all(said.encode() in screen.raw for said in ("refused the key", "must look like", "Telegram rejected"))
    assert bot.texts()[0].startswith("Paired") and not bot.texts(STRANGER) and code.lower() not in bot.model.last.said()
    assert f"USER_IDS='{OWNER}'" in (bot.state / ".env").read_text()
    assert (bot.state / ".env").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("channel", ["feishu"])
async def test_init_pairs_on_feishu_and_a_code_expires(bot):
    bot.configure(**dict.fromkeys(("telegram_token", "feishu_app_id", "feishu_app_secret", "feishu_allowed_user_ids")))
    bot.set_clock("2027-03-01T12:00Z")
    with Screen(bot, "init") as screen:
        for question, answer in (("Chat platform", "2"), ("App ID", APP_ID), ("App Secret", APP_SECRET)):
            await screen.answer(question, answer)
        old = await code_on(screen)
        bot.set_clock("2027-03-01T12:11Z")
        assert await screen.status() == 1
        await screen.shows("has expired")
    with Screen(bot, "init", "--name", "work") as screen:
        code = await code_on(screen)
        bot.say(old, STRANGER)
        bot.say(code)
        assert await screen.status() == 0
    shown = (await bot.cli("config", "--assistant", "work"))[1]
    assert f"ATHLETE_FEISHU_ALLOWED_USER_IDS=ou_{OWNER}  ({bot.state}/.env)" in shown
    assert "ATHLETE_API_KEY=********  (the environment)" in shown and "ATHLETE_MODE=agent  (default)" in shown
    assert list(await bot.json("status", "--all")) == ["work"]


async def test_doctor_status_and_logs_beside_a_running_service(bot):
    bot.model.script(use(("ask_user", {"question": "Which?"})))
    await bot.start()
    await bot.ask("a private matter", OTHER)
    status, report, _ = await bot.cli("doctor")
    assert status == 0 and "telegram: connected as @test_bot" in report and "test-model: it answers" in report
    state = await bot.json("status")
    assert state["services"]["telegram"]["pid"] == bot.process.pid and state["services"]["telegram"]["last_poll"]
    assert not state["services"]["feishu"]["running"] and state["open_gates"] == 1 and "private" not in repr(state)

    logs = bot.state / "logs"
    (logs / "telegram.log.1").write_text("2020-01-01 00:00:00 INFO    rotated away\n")
    follower = await bot.command_line("logs", "-f")
    assert b"rotated away" in await follower.stdout.readline()
    await bot.ping()
    await asyncio.wait_for(follower.stdout.readuntil(b"turn 2 ended"), 10)

    (bot.state / "mcp.json").write_text('{"mcpServers": {"a": {"command": "no-such-program"}}}')
    bot.configure(feishu_app_secret="wrong-secret-123", base_url=bot.env["ATHLETE_BASE_URL"] + "/x", modle="m")
    status, report, _ = await bot.cli("doctor")
    failures = "\n".join(line for line in report.splitlines() if line.startswith("FAIL"))
    assert status == 1
    assert all(name in failures for name in ("Did you mean", "ATHLETE_BASE_URL", "FEISHU_APP_SECRET", "mcp.json"))


@pytest.mark.skipif(sys.platform != "linux", reason="it writes a systemd unit")
async def test_the_unit_is_valid_and_needs_saved_settings(bot, tmp_path):
    (project := bot.home / '项目 "100%" $a').mkdir()
    (tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
    (tmp_path / "systemctl").chmod(0o755)
    bot.env["PATH"] = f"{tmp_path}:{bot.env['PATH']}"
    status, _, errors = await bot.cli("service", "install", "-C", project)
    assert status == 1 and "ATHLETE_TELEGRAM_TOKEN" in errors
    (project / ".athlete").mkdir()
    (project / ".athlete/.env").write_text("".join(f"{name}={value}\n" for name, value in bot.env.items()))
    assert "started it" in (await bot.cli("service", "install", "-C", project))[1]
    [unit] = bot.home.glob(".config/systemd/user/*.service")
    assert r'\"100%%\" $$a" "serve"' in unit.read_text() and TOKEN not in unit.read_text()
    if shutil.which("systemd-analyze") or os.environ.get("REQUIRE_ALL"):
        verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
        assert verified.returncode == 0 and unit.name not in verified.stderr
    await bot.cli("service", "uninstall", "-C", project)
    assert not unit.exists() and f"--user disable --now {unit.name}" in (tmp_path / "calls").read_text()
    (tmp_path / "systemctl").write_text("#!/bin/sh\necho no bus >&2; exit 1\n")
    status, _, errors = await bot.cli("service", "install", "-C", project)
    assert status == 1 and "no bus" in errors and "systemctl --user enable" in errors


async def test_status_in_the_wrong_folder_says_so_and_leaves_nothing(bot):
    status, _, errors = await bot.cli("status")
    assert status == 1 and "-C" in errors and not bot.state.exists()


async def test_old_leftovers_go_and_what_the_user_sent_stays(bot):
    bot.model.script("Got it.", use(shell("seq 10000")), "Counted.")
    await bot.start()
    bot.telegram.send_file(OWNER, "keep.txt", b"mine")
    await bot.shown("Got it.")
    await bot.ask("count")
    [spilled] = bot.state.glob("people/owner/results/*")
    await bot.stop()
    bot.set_clock("2099-01-01T00:00Z")
    bot.say("ping-a", date=4070908800)
    await bot.start()
    db = sqlite3.connect(bot.state / "state.db")
    await until(lambda: not spilled.exists() and db.execute("SELECT id FROM receipts").fetchall() == [(1,), (3,)])
    db.close()
    await bot.ping()
    assert "count" in bot.model.last.said() and list(bot.state.glob("people/owner/received/*/keep.txt"))


async def test_help_version_and_completion_load_no_channel_or_model(bot):
    bot.env["PYTHONPROFILEIMPORTTIME"] = "1"
    for option in ("--help", "--version"):
        status, out, imports = await bot.cli(option)
        assert status == 0 and "athlete" in out
        assert not re.search(r"\b(telegram|lark_oapi|httpx|athlete\.(models|gateway))\b", imports)
    bot.env |= {"_ATHLETE_COMPLETE": "complete_bash", "COMP_WORDS": "athlete goal re", "COMP_CWORD": "2"}
    assert (await bot.cli())[1].split() == ["resume", "register", "replay"]
