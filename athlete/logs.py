"""The service's log, on standard error and in a file."""

from __future__ import annotations

import logging
import logging.handlers
from pathlib import Path

from athlete.masking import Secrets
from athlete.text import visible

MAX_BYTES = 5 * 2**20
OLD_FILES = 3


class _MaskingFormatter(logging.Formatter):
    def __init__(self, secrets: Secrets) -> None:
        super().__init__("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        # Indenting keeps text from a chat or a model from passing as a log line of its own.
        return visible(self._secrets.mask(super().format(record))).replace("\n", "\n    ")


class _File(logging.handlers.RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported by what needs it. The default would print the record unmasked."""


def start_logging(secrets: Secrets, shown: int, file: Path) -> None:
    """`shown` is the least level that reaches standard error."""
    file.parent.mkdir(exist_ok=True)
    handlers: list[logging.Handler] = [logging.StreamHandler(), _File(file, "a", MAX_BYTES, OLD_FILES, "utf-8")]
    handlers[0].addFilter(lambda record: record.levelno >= shown or getattr(record, "always", False))
    for handler in handlers:
        handler.setFormatter(_MaskingFormatter(secrets))
    # Libraries stay quiet: httpx logs each URL, and a URL can hold a token.
    logging.basicConfig(level=logging.ERROR, handlers=handlers, force=True)
    logging.getLogger("athlete").setLevel(logging.INFO)
    logging.captureWarnings(True)
