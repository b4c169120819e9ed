"""The kill campaign: `python -m benchmarks.campaign [KILLS] [--seed N] [--broken]`."""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
from pathlib import Path

import athlete
from tests.support.campaign import Campaign
from tests.support.stage import Stage

FINISH = "        with chat.db.transaction():\n            chat.turns.end(turn, end)\n"
SPLIT = (
    "        chat.turns.end(turn, end)\n        chat.inbox.complete(end.used_inputs)\n"
    "        await asyncio.sleep(0.05)\n        with chat.db.transaction():\n"
)


def break_a_transaction(folder):
    """A copy of the package that closes a turn first, and queues its answer a moment later."""
    worker = shutil.copytree(Path(athlete.__file__).parent, folder / "athlete") / "gateway/worker.py"
    assert FINISH in worker.read_text()
    worker.write_text(worker.read_text().replace(FINISH, SPLIT))


async def main(options):
    with tempfile.TemporaryDirectory() as folder:
        async with Stage(Path(folder)) as bot:
            if options.broken:
                break_a_transaction(Path(folder))
                bot.env["PYTHONPATH"] = folder
            wrong, seen = await Campaign(bot, options.seed, f"600.{os.getpid()}").run(options.kills)
    print(f"{options.kills} kills\nWrong: {wrong}\nSeen: {seen}")
    return any(wrong.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--broken", action="store_true", help="show that the campaign can fail")
    sys.exit(asyncio.run(main(parser.parse_args())))
