"""A reply as it is being put together from a stream, whichever API that speaks."""

from __future__ import annotations

import json
import re
import secrets
from dataclasses import dataclass, field

from athlete.events import TextDelta, Usage
from athlete.models.contract import Call, Json, Message, ModelError, OnOutput, Reply
from athlete.text import well_formed

_THINK, _THOUGHT = "<think>", "</think>"
# Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
_UNOPENED_THOUGHT = re.compile(r"\A(?:(?!<think>|```).)*?^</think>\n\n\s*", re.DOTALL | re.MULTILINE)


@dataclass
class OpenCall:
    index: int | None
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)


class Assembly:
    def __init__(self, on_output: OnOutput) -> None:
        self.calls: list[OpenCall] = []
        self.opaque: Json = {}
        self.usage = Usage()
        self.ending = ""
        """`stop`, `length` or `content_filter`, once the stream has said."""
        self._on_output = on_output
        self._held = ""
        self._is_thinking = False
        self._text: list[str] = []

    def add(self, event: Json) -> None:
        raise NotImplementedError

    @property
    def has_text(self) -> bool:
        return bool(self._text)

    def add_text(self, text: str) -> None:
        if not self._text and not (text := self._past_reasoning(text)):
            return
        self._on_output(TextDelta(text, first=not self._text))
        self._text.append(text)

    def _past_reasoning(self, text: str) -> str:
        """Some servers put reasoning in the text. Only a leading tag is that: a later one is being quoted."""
        text = (self._held + text).lstrip("\r\n")
        self._is_thinking = self._is_thinking or text.lstrip().startswith(_THINK)
        if self._is_thinking:
            _, ended, rest = text.partition(_THOUGHT)
            self._held = _THOUGHT if ended else text[-len(_THOUGHT) :]
            return rest.lstrip()
        self._held = text
        return "" if _THINK.startswith(text.lstrip()) else text

    def add_arguments(self, call: OpenCall, arguments: str | Json) -> None:
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        self._on_output(TextDelta("", first=False))

    def reply(self, model: str) -> Reply:
        if self.ending == "content_filter":
            raise ModelError("model_moderated", "its content filter ended the reply")
        text = well_formed("".join(self._text) or ("" if self._is_thinking else self._held)).rstrip()
        text = _UNOPENED_THOUGHT.sub("", text, count=1) if _THOUGHT in text and not self.opaque else text
        if not text and not self.calls:
            raise ModelError("model_empty")
        calls = tuple(
            Call(
                well_formed(call.id) or f"call_{secrets.token_hex(8)}",
                well_formed(call.name) or "unnamed",
                well_formed("".join(call.arguments)).strip() or "{}",
                _storable(call.opaque),
            )
            for call in self.calls
        )
        message = Message("assistant", text, calls=calls, opaque=_storable(self.opaque), model=model)
        return Reply(message, self.usage, self.ending == "length")


def _storable(opaque: Json) -> Json:
    return json.loads(well_formed(json.dumps(opaque, ensure_ascii=False))) if opaque else {}
