"""The chat platforms: all that serving, the first run and `doctor` know of each."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

from athlete.config import Settings
from athlete.config.load import variable
from athlete.errors import SetupError
from athlete.gateway.channel import Channel


@dataclass(frozen=True)
class Platform:
    name: str
    make: Callable[[Settings], Channel]
    """Imports the channel, so that its libraries load only if it runs."""
    credentials: dict[str, str]
    """The settings that it needs, each with the question that asks for it."""
    proxy: str = ""
    """Its own proxy setting, if it has one."""
    sites: tuple[str, ...] = ()
    """Addresses to choose among, if an account belongs to one of several."""

    @property
    def allow_list(self) -> str:
        return f"{self.name}_allowed_user_ids"

    @property
    def address(self) -> str:
        return f"{self.name}_api_base_url"

    def open(self, settings: Settings) -> Channel:
        if missing := [field for field in self.credentials if not getattr(settings, field)]:
            raise SetupError(*(f"{variable(field)} is not set. Run athlete init." for field in missing))
        return self.make(settings)


def _telegram(settings: Settings) -> Channel:
    from athlete.telegram.channel import TelegramChannel

    return TelegramChannel(settings)


def _feishu(settings: Settings) -> Channel:
    from athlete.feishu.channel import FeishuChannel

    return FeishuChannel(settings)


_ALL = (
    Platform(
        "telegram",
        _telegram,
        {"telegram_token": "Bot token, from https://t.me/BotFather with /newbot (hidden)"},
        proxy="telegram_proxy_url",
    ),
    Platform(
        "feishu",
        _feishu,
        {
            "feishu_app_id": "App ID, from the developer console (see docs/feishu.md)",
            "feishu_app_secret": "App Secret (hidden)",
        },
        sites=("https://open.feishu.cn", "https://open.larksuite.com"),
    ),
)
PLATFORMS = {platform.name: platform for platform in _ALL}


def set_up(fields: Collection[str]) -> list[Platform]:
    """Those that have any of their credentials among these settings."""
    return [platform for platform in _ALL if platform.credentials.keys() & set(fields)]
