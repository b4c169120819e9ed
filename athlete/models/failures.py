"""Tells from an endpoint's error what went wrong. Providers agree on little, so it reads codes and wording both."""

from __future__ import annotations

import contextlib
import email.utils
import json
import re
import time
from typing import Any

from athlete.events import Outcome
from athlete.models.contract import ModelError
from athlete.text import one_line

LONGEST_WAIT = 120

_OVERFLOW = (
    r"context[_ ](length|size|window|limit)|maximum context|too many tokens|input (length|token count)"
    r"|(prompt|input) (is too long|exceeds)|exceeded model token limit|maximum prompt length|\"code\": ?\"?1261\b"
)
_OVER_A_MINUTES_TOKENS = "request too large for"  # it comes as a 429, but no wait would help
_BY_WORDING: dict[Outcome, str] = {
    "model_credit": r"insufficient[_ ](quota|balance|credit)|credit balance|arrearage|余额不足",
    "model_key": r"(invalid|incorrect|valid)[_ ](x-)?api[_ -]key|api key not valid|authentication_error",
    "model_no_tools": r"enable-auto-tool-choice|tool-call-parser|not support (tools|function call)|requires --jinja",
    "model_moderated": r"content exists risk|data_?inspection_?failed|content_(filter|policy)|high risk|\"1301\"",
}
_NO_MODEL = r"model.{0,80}(not[_ ]found|not exist)|(unknown|invalid|not a valid) model|模型不存在"
_WINDOW = re.compile(
    r"(?:\"n_ctx\": ?|maximum (?:context|prompt) length (?:is|of) |\(TPM\): Limit |"
    r"context (?:size|length|window) (?:\(|of |is )|token limit: "
    r"|tokens allowed \(|input length should be \[1, |\d (?:tokens )?> )(\d[\d,]{3,})",
    re.IGNORECASE,
)


def sort(status: int, body: str, retry_after: str = "") -> ModelError:
    detail = f"HTTP {status}: {one_line(_message(body), 400)}"
    return ModelError(_outcome(status, body[:10_000]), detail, body=body[:10_000], wait=_seconds(retry_after))


def _outcome(status: int, body: str) -> Outcome:
    def says(pattern: str) -> bool:
        return bool(re.search(pattern, body, re.IGNORECASE))

    if found := next((outcome for outcome, pattern in _BY_WORDING.items() if says(pattern)), None):
        return found
    if status in (401, 402):
        return "model_key" if status == 401 else "model_credit"
    if status == 413 or says(_OVER_A_MINUTES_TOKENS) or (status != 429 and says(_OVERFLOW)):
        return "model_overflow"
    if status in (408, 429) or status >= 500:
        return "model_unreachable"
    return "model_unknown" if status == 404 or status < 400 or says(_NO_MODEL) else "model_refused"


def may_be_overflow(error: ModelError) -> bool:
    """GLM's code for any bad parameter."""
    return bool(re.search(r'"code": ?"?1210\b', error.body))


def window_in(error: ModelError) -> int | None:
    """The context's size in tokens, if an overflow names it."""
    found = _WINDOW.search(error.body)
    return int(found[1].replace(",", "")) if found else None


def _message(body: str) -> str:
    try:
        found: Any = json.loads(body)
    except ValueError:
        return body
    while isinstance(found, dict | list) and found:
        found = found[0] if isinstance(found, list) else found.get("error") or found.get("message")
    return found if isinstance(found, str) else body


def _seconds(retry_after: str) -> float:
    seconds = 0.0
    with contextlib.suppress(ValueError):
        if re.fullmatch(r"[\d.]+", retry_after):
            seconds = float(retry_after)
        else:
            seconds = email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    return min(max(seconds, 0), LONGEST_WAIT)
