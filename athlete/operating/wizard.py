"""Asks at a terminal for the settings that are missing, tries each, and saves those that work."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, TypeVar

import typer
from pydantic import ValidationError

from athlete.config import Settings, load
from athlete.errors import SetupError
from athlete.gateway.channel import Identity
from athlete.gateway.lock import single_instance
from athlete.operating import probes
from athlete.operating.channels import PLATFORMS, Platform, set_up
from athlete.operating.pairing import LIFE_SECONDS, Pairing
from athlete.store import Database, StateFolder
from athlete.text import visible

T = TypeVar("T")

LISTED_MODELS = 30
PRESETS = {
    "DeepSeek": "https://api.deepseek.com/v1",
    "OpenAI": "https://api.openai.com/v1",
    "Anthropic": "https://api.anthropic.com",
    "Gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "OpenRouter": "https://openrouter.ai/api/v1",
    "Kimi": "https://api.moonshot.cn/v1",
    "Qwen": "https://dashscope.aliyuncs.com/compatible-mode/v1",
    "GLM": "https://open.bigmodel.cn/api/paas/v4",
    "Ollama, on this machine": "http://127.0.0.1:11434/v1",
    "llama.cpp, on this machine": "http://127.0.0.1:8080/v1",
}


class Wizard:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._values = load.gather(project).values
        self._unsaved: dict[str, str] = {}

    def fill_in(self, channel: str) -> None:
        """`channel` is a name, `any`, `optional`, or empty for none."""
        platforms = [PLATFORMS[channel]] if channel in PLATFORMS else set_up(self._values) if channel else []
        needs_model = load.gather(self._project).missing(load.MODEL_SETTINGS)
        is_paired = all({*each.credentials, each.allow_list} <= self._values.keys() for each in platforms)
        if is_paired and not needs_model and (platforms or not channel):
            return
        load.load_settings(self._project)  # what is there already must be valid
        logging.getLogger().addHandler(logging.NullHandler())  # failures are shown here instead, masked
        logging.captureWarnings(True)
        typer.echo(f"Setting up athlete in {self._project}. Ctrl-C quits, and keeps what has been checked.")
        if needs_model:
            self._model()
        if channel and not platforms:
            choices = [*PLATFORMS, *(["none, just this terminal"] if channel == "optional" else [])]
            platforms = [PLATFORMS[name] for name in [_choose("Chat platform", choices)] if name in PLATFORMS]
        for platform in platforms:
            identity = self._channel(platform)
            if platform.allow_list not in self._values:
                asyncio.run(self._pair(platform, identity))
        if (file := load.settings_file(self._project)).exists():
            typer.echo(f"The settings are in {file}\n")

    @property
    def _settings(self) -> Settings:
        return Settings.model_validate(self._values | self._unsaved)

    def _model(self) -> None:
        while True:
            self._unsaved = {}
            while "base_url" not in self._values | self._unsaved:
                choice = _choose("Provider, or the address of another", list(PRESETS), free=True)
                self._take("base_url", PRESETS.get(choice, choice))
            if "api_key" not in self._values:
                self._ask("api_key", "API key (hidden; none for a local server)", optional=True)
            with contextlib.suppress(SetupError):
                models = self._run(probes.list_models(self._settings))
                if "model" not in self._values:
                    self._take("model", _choose("Model", models, free=True))
                typer.echo(f"Trying {self._settings.model}…")
                self._run(probes.try_model(self._settings, self._settings.model))
                break
            self._offer_to_retype("base_url", "api_key", "model")
        typer.secho("The model answers.", fg="green")
        self._save()

    def _channel(self, platform: Platform) -> Identity:
        while True:
            for field, question in platform.credentials.items():
                if field not in self._values | self._unsaved:
                    self._ask(field, question)
            if platform.sites and platform.address not in self._values and self._unsaved:
                self._take(platform.address, _choose("Site", list(platform.sites)))
            try:
                identity = self._run(probes.try_channel(self._settings, platform))
            except SetupError as error:
                if platform.proxy and isinstance(error, probes.Unreachable):
                    self._ask(platform.proxy, "Proxy, such as http://127.0.0.1:7897 (none to retry)", optional=True)
                    continue
                self._offer_to_retype(*platform.credentials)
                for field in platform.credentials:
                    self._unsaved.pop(field, None)
            else:
                typer.secho(f"Connected as {identity.name}.", fg="green")
                self._save()
                return identity

    def _offer_to_retype(self, *fields: str) -> None:
        """After a failure, which a value that was set earlier may have caused."""
        origins = load.gather(self._project).origins
        for field in self._values.keys() & fields:
            if origins[field] == load.ENVIRONMENT:
                raise SetupError(f"{load.variable(field)} comes from the environment. Mend or unset it, and try again.")
            del self._values[field]

    async def _pair(self, platform: Platform, identity: Identity) -> None:
        state, channel = StateFolder.create(self._project), platform.open(self._settings)
        with (
            single_instance(state.pid_file(platform.name), f"athlete {platform.name} serve"),
            contextlib.closing(Database(state.database)) as db,
        ):
            pairing = Pairing(channel)
            if identity.link:
                import segno

                segno.make(identity.link + pairing.code, error="l").terminal(compact=True, border=2)
                typer.echo(f"Scan that, or open {identity.link}{pairing.code} and press Start.")
            typer.echo(
                f"The code is {pairing.code}. Whoever sends it to {identity.name} "
                f"within {LIFE_SECONDS // 60} minutes is the owner."
            )
            try:
                message = await pairing.wait()
                self._take(platform.allow_list, message.sender)
                self._save()
                await pairing.welcome(db, message)
            finally:
                await channel.close()
        typer.secho(f"Paired with {message.sender}.", fg="green")

    def _ask(self, field: str, question: str, *, optional: bool = False) -> None:
        hidden = "(hidden" in question
        while value := typer.prompt(question, "" if optional else None, hide_input=hidden, show_default=False).strip():
            if self._take(field, value):
                return

    def _take(self, field: str, value: str) -> bool:
        try:
            Settings.model_validate({field: (value := value.strip("\"'"))})
        except ValidationError as invalid:
            typer.secho(f"That {load.reasons(invalid)[0][1]}.", fg="red")
            return False
        self._unsaved[field] = value
        return True

    def _run(self, probe: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run(probe)
        except SetupError as error:
            typer.secho(visible(self._settings.secrets().mask(" ".join(error.args))), fg="red")
            raise

    def _save(self) -> None:
        if self._unsaved:
            StateFolder.create(self._project)
            load.save(self._project, self._unsaved)
        self._values, self._unsaved = self._values | self._unsaved, {}


def _choose(question: str, choices: list[str], *, free: bool = False) -> str:
    """By number, or by a part of its name. With `free`, anything else is taken as typed."""
    typer.echo()
    while True:
        for number, choice in enumerate(shown := choices[:LISTED_MODELS], 1):
            typer.echo(f"{number:>3}. {visible(choice)}")
        if len(choices) > len(shown):
            typer.echo(f"     … and {len(choices) - len(shown)} more. Type a part of a name to narrow the list.")
        typed = str(typer.prompt(question, "1" if len(choices) == 1 else None)).strip()
        if typed.isdecimal() and shown:
            if 1 <= int(typed) <= len(shown):
                return shown[int(typed) - 1]
            continue
        matches = [choice for choice in choices if typed.lower() in choice.lower()]
        if typed in choices or (free and not matches):
            return typed
        if len(matches) == 1:
            return matches[0]
        choices = matches or choices
