"""Kills the service at random instants while people write to it on both channels and everything around it fails."""

import asyncio
import contextlib
import itertools
import json
import random
import re
import signal
import sqlite3
from collections import Counter, defaultdict

from tests.support import feishu_server
from tests.support.model_server import Raw, Refusal, delta, shell, todo, use
from tests.support.telegram_server import ACCEPT_AND_CUT, error
from tests.support.waiting import until

USERS = (1001, 1002, 1003)
STOP_REPLIES = ("Stopped.", "Nothing is running.", "That /stop arrived late")


class Campaign:
    def __init__(self, bot, seed, marker):
        self.bot, self.marker = bot, marker
        self.chance = random.Random(seed)
        self.chats = list(itertools.product((bot.telegram, bot.feishu), USERS))
        self.sent = defaultdict(list)
        """For each chat, its messages' numbers, with None for a /stop."""
        self.faults = 0
        self.is_stormy = True
        self._numbers = itertools.count(1)

    async def run(self, kills, longest=1.2):
        bot = self.bot
        bot.command, bot.model.brain, bot.telegram.fault = ["serve"], self._think, self._telegram_fault
        ids = {"telegram_allowed_user_ids": ",".join(map(str, USERS))}
        ids["feishu_allowed_user_ids"] = ",".join(f"ou_{user}" for user in USERS)
        bot.configure(progress="off", language="en", **ids)
        writing = asyncio.create_task(self._write())
        for _ in range(kills):
            if self.chance.random() < 0.1:  # during start-up
                bot.process = await bot.spawn()
            else:
                await bot.start()
            await asyncio.sleep(self.chance.random() * longest)
            await bot.stop(signal.SIGKILL)
            for record in (bot.model.requests, bot.telegram.calls, bot.feishu.calls):
                record.clear()
            assert "Traceback" not in bot.log, bot.log
            bot.log = ""
        writing.cancel()
        self.is_stormy = False
        await bot.start()
        with contextlib.closing(sqlite3.connect(bot.state / "state.db")) as db:
            await self._settle(db)
            return self._counts(db)

    async def _write(self):
        while True:
            await asyncio.sleep(self.chance.random() / 2)
            platform, user = chat = self.chance.choice(self.chats)
            if self.chance.random() < 0.05:
                self.bot.feishu.fail(
                    "send", self._fault(feishu_server.bad_gateway, feishu_server.refusal(99991400), ACCEPT_AND_CUT)
                )
            match self.chance.choices(["task", "file", "ask", "/stop", "/new"], [12, 3, 2, 1, 1])[0]:
                case "file":
                    platform.send_file(user, "a.txt", b"content", self._next(chat))
                case "/stop":
                    self.sent[chat].append(None)
                    platform.say(user, "/stop")
                case "/new":
                    platform.say(user, "/new")
                case kind:  # any of them answers a question that is open
                    platform.say(user, f"{self._next(chat)} {kind}")

    def _next(self, chat):
        self.sent[chat].append(number := next(self._numbers))
        return f"ping-{number}"

    def _fault(self, *kinds):
        self.faults += 1
        return self.chance.choice(kinds)

    def _telegram_fault(self, method, _):
        if self.is_stormy and method in ("sendMessage", "getUpdates") and self.chance.random() < 0.06:
            return self._fault(
                error(502, "Bad Gateway"), error(429, "Too Many Requests", retry_after=1), ACCEPT_AND_CUT
            )
        return None

    def _think(self, request):
        """Runs one command for each request, asks where it was told to, and then answers."""
        if self.is_stormy and self.chance.random() < 0.04:
            return self._fault(Refusal(503, "busy"), Refusal(429, "slow down"), Raw([delta(content="cut")]))
        heard = "\n".join([request.said(), *request.results])
        calls = str([message.get("tool_calls") for message in request.messages])
        keys = dict.fromkeys(re.findall(r"ping-(\d+)", heard))
        if new := [key for key in keys if f"ran-{key} " not in calls]:
            commands = [shell(f"echo ran-{key} >> runs.txt; sleep {self.marker} & sleep 0.03") for key in new]
            questions = [("ask_user", {"question": f"Sure-{key}?"}) for key in new if f"ping-{key} ask" in heard]
            return use(todo(), *commands, *questions[:1], todo("completed"))
        if request.results and "No todo is open" not in request.results[-1]:
            return use(todo("completed"))
        return " ".join(f"pong-{key}." for key in keys if f"pong-{key}." not in request.said("assistant")) or "Nothing."

    async def _settle(self, db):
        def count(sql):
            return db.execute(f"SELECT count(*) FROM {sql}").fetchone()[0]

        for platform, user in self.chats:
            platform.say(user, "/status")
        answered = set()

        def is_quiet():
            sql = "SELECT delivery, turns.peer FROM gates JOIN deliveries d ON d.id = delivery"
            sql += " JOIN turns ON turns.id = gates.turn"
            for gate, peer in db.execute(
                f"{sql} WHERE reply IS NULL AND d.state = 'sent' AND outcome IS NULL"
            ).fetchall():
                if gate not in answered:
                    answered.add(gate)
                    getattr(self.bot, peer.partition(":")[0]).say(int(peer[-4:]), "yes")
            is_heard = count("receipts WHERE message LIKE '%/status%'") == len(self.chats)
            return is_heard and not (
                count("receipts WHERE state != 'done'") or count("deliveries WHERE state = 'waiting'")
            )

        await until(is_quiet, patience=90)

    def _counts(self, db):
        endings = {}
        for message, outcome in db.execute("SELECT message, outcome FROM receipts LEFT JOIN turns ON turn = turns.id"):
            for key in re.findall(r"ping-(\d+)", json.loads(message)["text"]):
                endings[int(key)] = outcome
        wrong = Counter(dict.fromkeys(("no outcome", "out of order", "wrong chat", "unmarked repeats"), 0))
        seen = Counter(faults=self.faults)
        replies = set(map(int, re.findall(r"ping-(\d+)", str(db.execute("SELECT reply FROM gates").fetchall()))))
        for (platform, user), sent in self.sent.items():
            texts = [bubble.text for bubble in platform.bubbles if bubble.chat == user]
            answers = self._answers(texts, platform is self.bot.telegram, wrong, seen)
            answered = {key for keys in answers for key in keys}
            # A reply to a question joins the task that asked, ahead of anything that waits for a new session.
            tasks = [keys - replies for keys in answers if keys - replies]
            wrong["out of order"] += sum(max(one) > min(other) for one, other in itertools.pairwise(tasks))
            seen["replies that went ahead"] += sum(max(one) > min(other) for one, other in itertools.pairwise(answers))
            wrong["wrong chat"] += len(answered - set(sent))
            stops = sum(reply in text for text in texts for reply in STOP_REPLIES)
            wrong["no outcome"] += max(sent.count(None) - stops, 0)
            told = any("I gave up on" in text for text in texts)
            for index, key in enumerate(sent):
                ending = "/stop" if key is None else "answered" if key in answered else endings.get(key, "lost")
                if (
                    ending is None
                    and None in sent[index:]
                    and answered.isdisjoint(sent[index : sent.index(None, index)])
                ):
                    ending = "stopped"  # before its turn began
                seen[ending] += 1
                wrong["no outcome"] += ending not in ("/stop", "answered", "stopped", *["crashed"] * told)
        runs = Counter((self.bot.project / "runs.txt").read_text().split())
        wrong["commands run twice"] = sum(count > 1 for count in runs.values())
        wrong["processes left"] = len(self.bot.running(self.marker))
        seen.update(commands=len(runs), gates=db.execute("SELECT count(*) FROM gates").fetchone()[0])
        return dict(wrong), dict(seen)

    def _answers(self, texts, may_repeat, wrong, seen):
        answers, known = [], set()
        for text in texts:
            keys = set(map(int, re.findall(r"pong-(\d+)", text)))
            if keys & known:
                is_marked = may_repeat and "Possible repeat" in text
                wrong["unmarked repeats"] += not is_marked
                seen["marked repeats"] += is_marked
            elif keys:
                answers.append(keys)
            known |= keys
        return answers
