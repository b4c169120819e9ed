"""The chat in a terminal: a line editor at the bottom, the answer streaming above it, and the rest scrolling by."""

from __future__ import annotations

import asyncio
import shutil
from pathlib import Path

from prompt_toolkit import ANSI, PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.patch_stdout import patch_stdout

from athlete.config import Settings
from athlete.gateway.channel import Intake, Kind, Part
from athlete.gateway.words import MENU, Words
from athlete.terminal import screen
from athlete.terminal.channel import TerminalChannel
from athlete.terminal.plain import QUIT
from athlete.text import well_formed


class InteractiveChannel(TerminalChannel):
    def __init__(self, settings: Settings, chat: str, sent_files: Path, opening: list[str], greeting: str) -> None:
        super().__init__(settings, chat, sent_files, opening)
        self._words = Words(settings.language or self.policy.language)
        self._greeting = greeting
        self._typed: asyncio.Queue[str] = asyncio.Queue()
        self._draft = ""
        self._is_working = False
        self._at_gate = False
        keys = KeyBindings()
        keys.add("enter")(self._enter)
        keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-j")(lambda event: event.current_buffer.insert_text("\n"))
        keys.add("c-c")(self._interrupt)
        keys.add("<sigint>")(self._interrupt)
        menu = {f"/{name}": self._words(about) for name, about in MENU.items()}
        self._editor: PromptSession[str] = PromptSession(
            self._prompt,
            history=InMemoryHistory(),
            key_bindings=keys,
            completer=WordCompleter(list(menu), meta_dict=menu, sentence=True),
            complete_while_typing=False,
            multiline=True,
            prompt_continuation="  ",
            reserve_space_for_menu=0,
            erase_when_done=True,
        )

    async def converse(self, intake: Intake) -> None:
        with patch_stdout(raw=True):
            self.show("progress", [Part(f"{self._greeting}\n{self._words('terminal_keys')}")])
            passing_on = asyncio.create_task(self._pass_on(intake))
            try:
                await self._editor.prompt_async()
            except EOFError:
                await self._typed.join()
            finally:
                passing_on.cancel()

    def _enter(self, event: KeyPressEvent) -> None:
        """The editor stays open, so that what is typed next is never lost between two prompts."""
        text = well_formed(event.current_buffer.text.strip())
        event.current_buffer.reset(append_to_history=bool(text))
        if text.lower() in QUIT and not self._at_gate:
            event.app.exit(exception=EOFError)
        elif text:
            print(screen.typed(text))
            self._typed.put_nowait(text)

    def _interrupt(self, event: KeyPressEvent) -> None:
        if self._is_working or self._at_gate:
            self._typed.put_nowait("/stop")
        elif event.current_buffer.text:
            event.current_buffer.reset()
        else:
            self.show("progress", [Part(self._words("terminal_keys"))])
            self._typed.put_nowait("/stop")  # for jobs and goals

    async def _pass_on(self, intake: Intake) -> None:
        while True:
            self._is_working, self._at_gate = True, False
            watching = asyncio.create_task(self._watch(intake))
            try:
                text = await self._typed.get()
            finally:
                watching.cancel()
            self._is_working = True
            await self.say(intake, text)
            self._typed.task_done()

    async def _watch(self, intake: Intake) -> None:
        self._editor.app.invalidate()
        self._at_gate = await intake.pause(self.chat)
        self._is_working, self._draft = False, ""
        self._editor.app.invalidate()

    def _prompt(self) -> ANSI:
        status = screen.dim(self._words("terminal_working")) + "\n" if self._is_working else ""
        return ANSI(f"{self._draft}{status}{screen.PROMPT}")

    def show(self, kind: Kind, parts: list[Part]) -> None:
        if kind != "reply":
            self._draft = ""
        print(screen.message(kind, parts))

    async def show_draft(self, chat: str, thread: str, draft: int, markdown: str) -> None:
        lines = (await asyncio.to_thread(screen.message, "answer", [Part(markdown, "markdown")])).split("\n")
        self._draft = "\n".join(lines[-max(shutil.get_terminal_size().lines - 6, 1) :]) + "\n"
        self._editor.app.invalidate()
