import re

import pytest

from tests.support.model_server import read, shell, todo, use, write
from tests.support.stage import OWNER

pytestmark = pytest.mark.parametrize("channel", ["telegram", "feishu"])

SCRIPT = """\
import csv, sys
totals = {}
for row in csv.DictReader(open(sys.argv[1], encoding="utf-8")):
    totals[row["city"]] = totals.get(row["city"], 0) + int(row["amount"])
with open("totals.csv", "w", encoding="utf-8") as out:
    out.write("".join(f"{city},{total}\\n" for city, total in totals.items()))
"""


async def test_a_csv_and_a_request_give_a_checked_file_and_a_receipt(bot, channel):
    def received(request):
        return re.search(r"bytes: (.+) \]", request.said())[1]

    bot.model.script(
        lambda request: use(read(received(request)), text="Let me look."),
        use(todo(text="Total by city"), write("totals.py", SCRIPT)),
        lambda request: use(shell(f"python totals.py '{received(request)}'")),
        use(shell("grep -qx 北京,7 totals.csv", check=True)),
        use(("send_file", {"path": "totals.csv", "caption": "Totals"}), todo("completed", "Total by city")),
        "**北京** leads with 7.",
    )
    await bot.start()
    bot.platform.send_file(OWNER, "销售 (1).csv", "city,amount\n北京,3\nOslo,2\n北京,4\n".encode(), "Total by city")
    answer = await bot.shown("leads with 7")

    assert answer.text == (
        "北京 leads with 7.\n\n"
        "Changed: totals.csv, totals.py\n"
        "Checked: grep -qx 北京,7 totals.csv passed · Read back: totals.csv"
    )
    [file] = [bubble for bubble in bot.chat() if bubble.file_name]
    assert (file.file_name, file.content.decode()) == ("totals.csv", "北京,7\nOslo,2\n")
    assert "北京,3" in bot.model.last.results[0]
    assert "Sent totals.csv." in bot.model.last.results
    assert received(bot.model.last).endswith("/销售 (1).csv")

    progress = [bubble.text.split()[0] for bubble in bot.chat() if bubble.silent]
    if channel == "telegram":
        assert progress == ["Let", "read_file", "▶", "write_file", "run_shell", "run_shell", "send_file", "☑"]
    for expected in ("message from", "session", "turn 1 started", "tool run_shell", "ended: done", "sent file"):
        assert expected in bot.log


async def test_a_plain_question_costs_one_small_request_with_a_stable_prefix(bot):
    await bot.start()
    assert await bot.ask("ping-a") == "pong-a"
    await bot.restart()
    await bot.ping()
    first, second = bot.model.requests
    assert first.chars < 8000
    assert second.messages[:2] == first.messages
    assert second.body["tools"] == first.body["tools"]


async def test_project_instructions_reach_the_model_however_they_were_saved(bot):
    (bot.project / "AGENTS.md").write_bytes("总是使用中文回答，并且保持简短。\r\n".encode("utf-16"))
    await bot.start()
    await bot.ping()
    assert bot.model.last.said("system").endswith("总是使用中文回答，并且保持简短。")
