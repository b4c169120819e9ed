"""A short seeded campaign: the service is killed at random while people send it tasks."""

import asyncio
import random
import re
import signal
from collections import Counter

import pytest

from tests.support.model_server import echo, shell, todo, use
from tests.support.stage import OTHER, OWNER
from tests.support.waiting import until

pytestmark = pytest.mark.parametrize("channel", ["telegram", "feishu"])

KILLS = 12


def brain(request):
    """Runs one command for each request that has none yet, and then answers."""
    called = set(re.findall(r"ran-(\w+)", str([message.get("tool_calls") for message in request.messages])))
    if new := [key for key in re.findall(r"ping-(\w+)", request.said()) if key not in called]:
        return use(todo(), *(shell(f"echo ran-{key} >> runs.txt") for key in new), todo("completed"))
    return echo(request) if "No todo is open" in request.results[-1] else use(todo("completed"))


async def test_every_message_gets_one_answer_and_no_command_runs_twice(bot):
    chance = random.Random(1)
    bot.model.brain = brain
    sent = {OWNER: [], OTHER: []}
    await bot.start(progress="off")
    for kill in range(KILLS):
        for number in range(3):
            user = chance.choice(list(sent))
            sent[user].append(key := f"k{kill}m{number}")
            bot.say(f"ping-{key}", user)
            await asyncio.sleep(chance.random() / 20)  # the instant of the kill, not a wait for anything
        await bot.restart(signal.SIGKILL)
        await until(lambda: all(bot.showing(f"pong-{key}", user) for user, keys in sent.items() for key in keys))

    for user, keys in sent.items():
        texts = bot.texts(user)
        assert list(dict.fromkeys(re.findall(r"pong-(\w+)", " ".join(texts)))) == keys
        unmarked = re.findall(r"pong-(\w+)", " ".join(text for text in texts if "Possible repeat" not in text))
        assert len(unmarked) == len(set(unmarked))
    assert set(Counter((bot.project / "runs.txt").read_text().split()).values()) == {1}
