"""The connection to the Bot API, and what each of its failures means."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from telegram import Bot, error
from telegram.request import HTTPXRequest

from athlete import net
from athlete.config import Settings
from athlete.gateway.channel import ChannelError, MaybeDelivered, Permanent, Retry, TooLarge

REJECTED = (
    "Telegram rejected ATHLETE_TELEGRAM_TOKEN. Copy it again from @BotFather, "
    "and check ATHLETE_TELEGRAM_API_BASE_URL if you set it."
)


class _Request(HTTPXRequest):
    async def post(self, *arguments: Any, **options: Any) -> Any:  # type: ignore[misc]
        try:
            return await super().post(*arguments, **options)
        except (KeyError, TypeError) as odd:  # a 200 with other JSON, as from a proxy
            raise error.TelegramError("The reply holds no result") from odd


def connect(settings: Settings) -> tuple[Bot, HTTPXRequest]:
    assert settings.telegram_token
    origin = settings.telegram_api_base_url.removesuffix("/bot")
    proxy = settings.telegram_proxy_url and settings.telegram_proxy_url.get_secret_value()
    options = net.client_options(origin, proxy or None)
    calls = _Request(
        connect_timeout=10, read_timeout=15, write_timeout=15, media_write_timeout=120, httpx_kwargs=options
    )
    token = settings.telegram_token.get_secret_value()
    bot = Bot(token, f"{origin}/bot", f"{origin}/file/bot", request=calls, get_updates_request=calls)
    return bot, calls


@contextlib.contextmanager
def sorted_errors() -> Iterator[None]:
    try:
        yield
    except error.TelegramError as failure:
        raise sort(failure) from None


def sort(failure: error.TelegramError) -> ChannelError:
    reason, cause = failure.message, failure.__cause__
    if isinstance(failure, error.RetryAfter):
        after = failure.retry_after
        return Retry(reason, after.total_seconds() if isinstance(after, timedelta) else after)
    if any(sign in reason.lower() for sign in ("file is too big", "entity too large", "(413)")):
        return TooLarge(reason)
    if isinstance(failure, error.BadRequest | error.Forbidden | error.ChatMigrated) or isinstance(cause, UnicodeError):
        return Permanent(reason)
    if net.never_sent(cause):
        return Retry(reason)
    if cause is None or isinstance(cause, error.TelegramError):
        # The server answered with a failure. That includes a revoked token: the answer waits for a new one.
        return Retry(reason)
    return MaybeDelivered(reason)
