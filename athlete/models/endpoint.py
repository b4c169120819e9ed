"""The configured endpoint, and the models on it."""

from __future__ import annotations

from urllib.parse import urlsplit

from athlete.config import Settings
from athlete.models.anthropic import AnthropicModel
from athlete.models.chat import ChatModel
from athlete.models.model import Model
from athlete.models.responses import ResponsesModel
from athlete.models.transport import Transport

_ADAPTERS: dict[str, type[Model]] = {"chat": ChatModel, "responses": ResponsesModel, "anthropic": AnthropicModel}


def api_of(base_url: str) -> str:
    parts = urlsplit(base_url)
    if parts.path.endswith(ChatModel.path):
        return "chat"
    if parts.hostname == "api.anthropic.com" or parts.path.endswith(("/anthropic", "/anthropic/v1", "/v1/messages")):
        return "anthropic"
    return "responses" if parts.hostname == "api.openai.com" or parts.path.endswith(ResponsesModel.path) else "chat"


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._adapter = _ADAPTERS[settings.api or api_of(settings.base_url)]
        self._transport = Transport(settings.base_url, settings.model_timeout_seconds)
        self._models: dict[str, Model] = {}

    def model(self, name: str) -> Model:
        """One object for a name, so that what is learnt about the model serves every chat."""
        if name not in self._models:
            settings = self._settings
            key = settings.api_key.get_secret_value() if settings.api_key else ""
            self._models[name] = self._adapter(self._transport, settings.base_url, key, name, settings.context_tokens)
        return self._models[name]

    async def close(self) -> None:
        await self._transport.close()
