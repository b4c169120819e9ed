"""Every setting, its default and its valid values. The field `model` is the variable `ATHLETE_MODEL`."""

from __future__ import annotations

import os
import re
from typing import Annotated, Any, Literal
from urllib.parse import unquote, urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator

from athlete.config.mcp import McpServer
from athlete.masking import Secrets


def _url(value: str, schemes: tuple[str, ...], example: str) -> str:
    try:
        parts = urlsplit(value)
        valid = parts.scheme in schemes and parts.hostname and parts.port != 0 and not re.search(r"\s", value)
    except ValueError:
        valid = False
    if not valid:
        raise ValueError(f"must be a URL such as {example}")
    return value.rstrip("/")


def _http_url(value: str) -> str:
    return _url(value, ("http", "https"), "https://host/path")


def _proxy_url(value: str) -> str:
    schemes = ("http", "https", "socks", "socks5", "socks5h")
    return _url(value, schemes, "http://127.0.0.1:7897 or socks5://127.0.0.1:1080")


def _header_safe(value: str) -> str:
    if not re.fullmatch(r"[!-~]+", value):
        raise ValueError("holds a space or a character that no key has; copy it again")
    return value


def _bot_token(value: str) -> str:
    if not re.fullmatch(r"[0-9]+:[A-Za-z0-9_-]+", value):
        raise ValueError("must look like 123456789:AAE…, as @BotFather gives it")
    return value


def _ids(value: str, pattern: str, kind: str) -> list[str]:
    items = list(dict.fromkeys(re.findall(r"[^\s,;，；、\[\]\"']+", value)))
    for item in items:
        if not re.fullmatch(pattern, item):
            raise ValueError(f"must list {kind}, and {item[:20]!r} is not one")
    return items


def _numeric_ids(value: str) -> list[str]:
    return [str(int(item)) for item in _ids(value, "[0-9]+", "numeric user ids")]


def _open_ids(value: str) -> list[str]:
    return _ids(value, r"ou_[\w-]+", "open ids, which start with ou_")


def _paths(value: str) -> list[str]:
    return [item.strip() for item in re.split(f"[,，{os.pathsep}]", value) if item.strip()]


def _hosts(value: str) -> list[str]:
    return _ids(value.lower(), r"[\w.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*", "host names or addresses, without a port")


def _word(value: str) -> str:
    return value.lower().replace("_", "-")


Word = BeforeValidator(_word)
HttpUrl = Annotated[str, AfterValidator(_http_url)]
Key = Annotated[SecretStr, BeforeValidator(_header_safe)]
Positive = Annotated[int, Field(gt=0)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    # A setting that a command can require has a description, which completes "Set it to".
    base_url: HttpUrl = Field("", description="the address of a model endpoint, such as https://api.deepseek.com/v1")
    model: str = Field("", description="the name of a model that your endpoint serves")
    fallback_model: str = ""
    api_key: Key | None = None
    api: Annotated[Literal["chat", "responses", "anthropic"], Word] | None = None
    runtime: Annotated[Literal["native", "codex", "claude"], Word] = "native"

    mode: Annotated[Literal["agent", "read-only"], Word] = "agent"
    allowed_roots: Annotated[tuple[str, ...], BeforeValidator(_paths)] = ()
    sandbox: Annotated[Literal["auto", "off"], Word] = "auto"
    approvals: Annotated[Literal["ask", "never"], Word] = "ask"

    context_tokens: Annotated[int, Field(ge=4000)] = 128_000
    max_steps: Positive = 1000
    max_task_tokens: Positive = 50_000_000
    daily_tokens: Positive | None = None
    model_timeout_seconds: Positive = 300

    transcription_base_url: HttpUrl = ""
    transcription_api_key: Key | None = None
    transcription_model: str = ""
    searxng_url: HttpUrl = ""
    web_allowed_hosts: Annotated[tuple[str, ...], BeforeValidator(_hosts)] = ()
    browser: Annotated[Literal["off", "on"], Word] = "off"
    mcp_servers: dict[str, McpServer] = {}
    """From `mcp.json`. The only field that is not a variable."""

    progress: Annotated[Literal["events", "brief", "off"], Word] | None = None
    language: Annotated[Literal["en", "zh"], Word] | None = None
    timezone: ZoneInfo | None = None

    telegram_token: Annotated[SecretStr, BeforeValidator(_bot_token)] | None = Field(
        None, description="the token that @BotFather gave you"
    )
    telegram_allowed_user_ids: Annotated[tuple[str, ...], BeforeValidator(_numeric_ids)] = ()
    telegram_api_base_url: HttpUrl = "https://api.telegram.org"
    telegram_proxy_url: Annotated[SecretStr, BeforeValidator(_proxy_url)] | None = None
    telegram_polling_timeout_seconds: Annotated[int, Field(ge=1, le=50)] = 50
    telegram_polling_limit: Annotated[int, Field(ge=1, le=100)] = 100
    telegram_polling_retry_backoff_ms: Positive = 1000
    telegram_message_chunk_chars: Annotated[int, Field(ge=50, le=4096)] = 3500
    telegram_typing_interval_ms: Positive = 4000
    telegram_delivery_max_retries: Annotated[int, Field(ge=0)] = 6
    telegram_delivery_base_delay_ms: Positive = 1000
    telegram_delivery_max_delay_ms: Positive = 30_000

    feishu_app_id: Annotated[str, BeforeValidator(_header_safe)] | None = Field(
        None, description="the App ID from the developer console"
    )
    feishu_app_secret: Key | None = Field(None, description="the App Secret from the developer console")
    feishu_allowed_user_ids: Annotated[tuple[str, ...], BeforeValidator(_open_ids)] = ()
    feishu_api_base_url: HttpUrl = "https://open.feishu.cn"

    @field_validator("timezone", mode="before")
    @classmethod
    def _known_zone(cls, value: Any) -> ZoneInfo:
        try:
            return ZoneInfo(value)
        except (KeyError, ValueError, OSError):
            raise ValueError("must be an IANA time zone such as Asia/Shanghai or Europe/Berlin") from None

    def secrets(self) -> Secrets:
        """Found by their types and names, so that a new setting cannot be forgotten here."""
        keys = [secret for server in self.mcp_servers.values() for secret in server.secrets()]
        for name, value in self:
            text = value.get_secret_value() if isinstance(value, SecretStr) else value
            if not name.endswith("_url"):
                keys += [text] if isinstance(value, SecretStr) else []
            elif text and (parts := urlsplit(text)).password:
                keys += [f"{parts.username}:{parts.password}@", parts.password, unquote(parts.password)]
        if self.telegram_token:  # the part before the colon is the bot's public id
            keys.append(self.telegram_token.get_secret_value().partition(":")[2])
        return Secrets(keys)


VARIABLES = [name for name in Settings.model_fields if name != "mcp_servers"]
