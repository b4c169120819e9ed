"""Waiting out a full disk or a locked database."""

from __future__ import annotations

import logging
import sqlite3

import tenacity

log = logging.getLogger(__name__)


def until_stored(who: str) -> tenacity.AsyncRetrying:
    def note(state: tenacity.RetryCallState) -> None:
        if state.attempt_number == 1:
            log.error("%s: cannot store, and will keep trying: %s", who, state.outcome and state.outcome.exception())

    return tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type((sqlite3.Error, OSError)),
        wait=tenacity.wait_exponential(multiplier=0.5, max=10),
        before_sleep=note,
    )
