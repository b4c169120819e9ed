"""Searching a large archive, and using a long ledger."""

import random
import time
from dataclasses import replace

from athlete.config import Settings
from athlete.desk.recall import Shelf
from athlete.events import Said
from athlete.gateway.session_map import OWNER, new_session
from athlete.goals.board import Board
from athlete.masking import Secrets
from athlete.store import Database, StateFolder
from benchmarks.measure import milliseconds, report, run


def in_process(action):
    async def call():
        action()

    return milliseconds(call, 101)


async def archive(bot):
    chance, state = random.Random(1), StateFolder.create(bot.project)
    shelf = Shelf(db := Database(state.database), state, Settings())
    session, stored = new_session(db, OWNER), 0
    words = [f"word{number}" for number in range(5000)] + [
        "".join(chr(0x4E00 + chance.randrange(800)) for _ in range(6)) for _ in range(5000)
    ]
    shelf.archive.add(session, [Said("rare", time.time(), "user", "a platypus, 一只鸭嘴兽")])
    for count in (10_000, 100_000):
        said = [
            Said(str(n), time.time() - 315 * n, "user", " ".join(chance.choices(words, k=25)))
            for n in range(stored, count)
        ]
        with db.transaction():
            shelf.archive.add(session, said)
        stored = count
        for word in ("platypus", "鸭嘴", "word7"):
            assert word in shelf.search(OWNER, word)
            report(
                f"search for {word} in {count:,} messages",
                1000 * await in_process(lambda w=word: shelf.search(OWNER, w)),
                "µs",
            )
        report(
            "  and through athlete memory search",
            await milliseconds(lambda: bot.cli("memory", "search", "platypus"), 5),
            "ms",
        )


async def ledger(bot):
    user = Board(db := Database(StateFolder.create(bot.project).database), Secrets([]), OWNER)
    lead, goal = replace(user, actor="lead"), user.add_goal("A long one")
    waiting = [user.add_task(goal, "open") for _ in range(20)]
    for count in (1000, 100_000):
        with db.transaction():
            while user.views.goal(goal).last_event < count:
                lead.claim(task := user.add_task(goal, "a task"))
                lead.complete(task, "the evidence")
        report(
            f"status at {count:,} events",
            1000 * await in_process(lambda: user.views.status(user.views.goal(goal))),
            "µs",
        )
        report(f"a claim at {count:,} events", 1000 * await in_process(lambda: lead.claim(waiting[0])), "µs")
        for words in (["status"], ["task", "claim", "1", "--by", "lead"]):
            report(
                f"  athlete {' '.join(words[:2])}", await milliseconds(lambda words=words: bot.json(*words), 5), "ms"
            )


if __name__ == "__main__":
    run(archive, ledger)
