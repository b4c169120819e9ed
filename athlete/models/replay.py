"""Makes stored messages acceptable to any provider, whichever wrote them and wherever they were cut."""

from __future__ import annotations

import base64
import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from athlete.models.contract import Call, Json, Message
from athlete.text import image_format, well_formed

INTERRUPTED = "Error INTERRUPTED: interrupted, outcome unknown. Look at what it did before you repeat it."
_NAME = re.compile(r"[^A-Za-z0-9_-]")


def repaired(messages: list[Message], valid_id: re.Pattern[str]) -> list[Message]:
    """The user speaks first and never twice in a row, nothing is empty, and each call has one result and its own id."""
    result: list[Message] = []
    ids: set[str] = set()
    for message, results in _exchanges(messages):
        if message.role == "user":
            _say(result, message)
        elif message.calls or message.text.strip():
            if not result or result[-1].role == "assistant":
                _say(result, Message("user", "[athlete] Go on."))
            result += _answered(message, results, ids, valid_id)
            if images := tuple(image for each in results for image in each.images):  # not every API takes them there
                _say(result, Message("user", "[athlete] The images from those results:", images))
    if not result or result[-1].role == "assistant":
        _say(result, Message("user", "[athlete] Go on."))
    return list(_merged(result))


def _exchanges(messages: list[Message]) -> Iterator[tuple[Message, list[Message]]]:
    starts = [index for index, message in enumerate(messages) if message.role != "tool"]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=False):
        yield messages[start], messages[start + 1 : end]


def _say(result: list[Message], message: Message) -> None:
    if message.text.strip() or message.images:
        result.append(message if message.text.strip() else replace(message, text="[An image]"))


def _merged(messages: list[Message]) -> Iterator[Message]:
    for role, group in itertools.groupby(messages, lambda message: message.role):
        if len(run := list(group)) > 1 and role == "user":
            images = tuple(image for each in run for image in each.images)
            yield Message("user", "\n\n".join(each.text for each in run), images)
        else:
            yield from run


def _answered(message: Message, results: list[Message], ids: set[str], valid_id: re.Pattern[str]) -> list[Message]:
    if not message.calls:
        return [message]
    calls, answers, left = [], [], list(results)
    for call in message.calls:
        text = left.pop(0).text if left and left[0].call_id == call.id else INTERRUPTED
        call_id = call.id
        while call_id in ids or not valid_id.fullmatch(call_id):
            call_id = f"c{len(ids):08}" if call_id == call.id else call_id + "x"
        ids.add(call_id)
        calls.append(Call(call_id, _NAME.sub("_", call.name)[:64] or "_", _valid(call.arguments), call.opaque))
        answers.append(Message("tool", text if text.strip() else "[No output]", call_id=call_id))
    return [replace(message, text=message.text if message.text.strip() else "", calls=tuple(calls)), *answers]


def _valid(arguments: str) -> str:
    """Providers parse replayed arguments, so one broken call would fail every later request."""
    try:
        if isinstance(parsed := json.loads(arguments), dict):
            return well_formed(json.dumps(parsed, ensure_ascii=False, allow_nan=False))
    except (ValueError, RecursionError):
        pass
    return "{}"


def parts(message: Message, text: Callable[[str], Json], image: Callable[[str, str], Json]) -> list[Json]:
    """A message's text and images. `image` gets a media type and base64 data."""
    result = [text(message.text)]
    for path in message.images:
        try:
            result.append(image(*picture(path)))
        except OSError:
            result.append(text(f"[athlete] {path} is no longer on disk. You cannot see it."))
    return result


def picture(path: str) -> tuple[str, str]:
    """Its media type and base64. The type is told by the content, which Anthropic compares it with."""
    data = Path(path).read_bytes()
    return f"image/{image_format(data)}", base64.b64encode(data).decode()
