"""The service's log, on standard error."""

from __future__ import annotations

import logging

from athlete.masking import Secrets
from athlete.text import visible


class _MaskingFormatter(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        # Indenting keeps text from a chat or a model from passing as a log line of its own.
        return visible(self._secrets.mask(super().format(record))).replace("\n", "\n    ")


def start_logging(secrets: Secrets, level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_MaskingFormatter(secrets))
    # Libraries stay quiet: httpx logs each URL, and a URL can hold a token.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("athlete").setLevel(level)
    logging.captureWarnings(True)
