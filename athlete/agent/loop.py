"""The native agent's loop. Each step is stored before the next begins, so `run` also resumes a turn."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime

from athlete.agent import repeats
from athlete.agent.asking import Asker
from athlete.agent.calls import CallRunner
from athlete.agent.rules import Rule
from athlete.agent.session import Session
from athlete.config import Settings
from athlete.events import End, Inputs, Listener, Outcome, Text
from athlete.models.contract import Message, ModelError

MAX_PUSHBACKS = 3
NOT_FINISHED = "The task is not finished, and the user has not seen that reply."


@dataclass
class Loop:
    settings: Settings
    session: Session
    asker: Asker
    calls: CallRunner
    rules: list[Rule]
    inputs: Inputs
    listener: Listener

    async def run(self) -> End:
        turn, history = self.session.turn, self.session.history
        repeated = repeats.Repeats()
        self.session.begin()
        for rule in self.rules:
            await rule.before_turn()
        if unanswered := history.unanswered():
            await self.calls.run(*unanswered)

        while True:
            if turn.steps >= self.settings.max_steps:
                return self._end("step_limit", detail=str(self.settings.max_steps))
            if turn.tokens >= self.settings.max_task_tokens:
                return self._end("token_limit", detail=f"{self.settings.max_task_tokens:,}")
            if self._take_inputs():
                repeated.forget()
            if (budget := self.settings.daily_tokens) and self.listener.tokens_today() >= budget:
                return self._end("daily_limit", detail=f"{budget:,}")
            try:
                reply = await self.asker.ask(self.inputs, stream=not await self._objection())
            except ModelError as error:
                return self._end(error.outcome, detail=error.detail)
            if not reply:
                continue
            turn.steps += 1

            if reply.message.calls:
                with self.session.db.transaction():
                    step = history.add(reply.message)
                    self.session.save()
                    self.listener.show(Text(str(step.id), reply.message.text))
                rounds = repeated.rounds(await self.calls.run(step))
                if rounds >= repeats.END_AT:
                    return self._end("looping", detail=reply.message.calls[0].name)
                if rounds >= repeats.WARN_AT:
                    history.note(repeats.WARNING)
            elif not (objection := await self._objection()):
                return self._end("cut_off" if reply.cut_off else "done", reply.message)
            elif turn.pushbacks == MAX_PUSHBACKS:
                return self._end("unfinished", reply.message)
            else:
                turn.pushbacks += 1
                with self.session.db.transaction():
                    history.add(reply.message)
                    history.note(f"{NOT_FINISHED} {objection} Then give your whole answer again.")
                    self.session.save()

    def _take_inputs(self) -> bool:
        used = self.session.history.inputs()
        new = [item for item in self.inputs.take() if item.id not in used]
        for item in new:
            sent = datetime.fromtimestamp(item.sent_at).astimezone(self.settings.timezone)
            self.session.history.add(
                Message("user", f"[{sent:%a %Y-%m-%d %H:%M %z}] {item.text}", item.images), item.id
            )
        return bool(new)

    async def _objection(self) -> str:
        return " ".join(filter(None, [await rule.before_finish() for rule in self.rules]))

    def _end(self, outcome: Outcome, answer: Message | None = None, detail: str = "") -> End:
        session = self.session
        end = End(outcome, detail=detail, receipt=session.receipt(), used_inputs=sorted(session.history.inputs()))
        with session.db.transaction():
            if answer:
                session.history.add(answer)
                end = replace(end, text=answer.text)
            else:
                session.history.note(f"The task ended here without an answer ({outcome.replace('_', ' ')}).")
            session.turn.end = end
            session.save()
        return end
