"""The chat platforms, and the settings that each needs."""

from __future__ import annotations

from collections.abc import Callable, Collection

from athlete.config import Settings
from athlete.gateway.channel import Channel


def _telegram(settings: Settings) -> Channel:
    from athlete.telegram.channel import TelegramChannel

    return TelegramChannel(settings)


def _feishu(settings: Settings) -> Channel:
    from athlete.feishu.channel import FeishuChannel

    return FeishuChannel(settings)


# Each channel's libraries are imported only if it runs.
CHANNELS: dict[str, tuple[Callable[[Settings], Channel], list[str]]] = {
    "telegram": (_telegram, ["telegram_token"]),
    "feishu": (_feishu, ["feishu_app_id", "feishu_app_secret"]),
}


def set_up(fields: Collection[str]) -> list[str]:
    """The channels that have any of their settings among these."""
    return [name for name, (_, needs) in CHANNELS.items() if set(needs) & set(fields)]
