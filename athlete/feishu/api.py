"""Feishu's REST API. The SDK describes each request; its own transport blocks the loop, so this one sends them."""

from __future__ import annotations

import asyncio
import contextlib
import io
import json
import logging
import time
from typing import Any
from urllib.parse import quote

import httpx

from athlete import net
from athlete.feishu import errors, sdk
from athlete.gateway.channel import ChannelError, MaybeDelivered, NeedsOwner, Retry, TooLarge
from athlete.text import one_line

log = logging.getLogger(__name__)
Json = dict[str, Any]

MAX_DOWNLOAD = 100 * 2**20
TOKEN_MARGIN = 300  # seconds before a token expires at which it is replaced
DISCOVERY_SECONDS = 10
_CARD_AS_SENT = "user_card_content"  # or else a card reads as a request to upgrade the client


class Api:
    def __init__(self, base_url: str, app_id: str, app_secret: str) -> None:
        self.app_id = app_id
        self._app_secret = app_secret
        self._client = httpx.AsyncClient(
            base_url=base_url,
            timeout=httpx.Timeout(15, connect=10, write=120),
            **net.client_options(base_url),
        )
        self._token = ""
        self._token_until = 0.0
        self._refreshing = asyncio.Lock()
        self._explained: set[str] = set()

    async def endpoint(self) -> Json:
        """Where to connect. The caller sorts its `code`."""
        credentials = {"AppID": self.app_id, "AppSecret": self._app_secret}
        async with asyncio.timeout(DISCOVERY_SECONDS):
            response = await self._client.post(sdk.const.GEN_ENDPOINT_URI, json=credentials)
        answer: Json = response.raise_for_status().json()
        return answer

    async def sign_in(self) -> None:
        await self._current_token("")

    async def send(self, chat: str, kind: str, content: Json, uuid: str) -> sdk.Message:
        request = sdk.CreateMessageRequest.builder().receive_id_type("chat_id").build()
        body = {"receive_id": chat, "msg_type": kind, "content": json.dumps(content, ensure_ascii=False), "uuid": uuid}
        return sdk.Message(await self._data(request, "im:message:send_as_bot", json=body))

    async def react(self, message: str, emoji: str) -> None:
        request = sdk.CreateMessageReactionRequest.builder().message_id(message).build()
        await self._data(request, "im:message.reactions:write_only", json={"reaction_type": {"emoji_type": emoji}})

    async def upload(self, kind: str, name: str, content: bytes) -> Json:
        """The content of a message that carries it. The name goes in a field, where nothing encodes it."""
        if kind == "image":
            request, fields = sdk.CreateImageRequest.builder().build(), {"image_type": "message"}
        else:
            request, fields = sdk.CreateFileRequest.builder().build(), {"file_type": "stream", "file_name": name}
        data = await self._data(request, "im:resource", data=fields, files={kind: (name, content)}, timeout=120)
        if (key := f"{kind}_key") not in data:
            raise Retry("the upload got no key")
        return {key: data[key]}

    async def download(self, message: str, key: str, kind: str) -> bytes:
        request = sdk.GetMessageResourceRequest.builder().message_id(message).file_key(key).type(kind).build()
        return await self._authorised(request, "im:message:readonly", is_file=True)

    async def message(self, message: str) -> list[sdk.Message]:
        """It, and after it any messages that it forwards."""
        request = sdk.GetMessageRequest.builder().message_id(message).card_msg_content_type(_CARD_AS_SENT).build()
        data = await self._data(request, "im:message:readonly")
        return [sdk.Message(item) for item in data.get("items") or []]

    async def history(self, chat: str, since: int, page: str) -> tuple[list[sdk.Message], str]:
        """One page of a chat from a time in seconds, oldest first, and the next page's token if there is one."""
        builder = sdk.ListMessageRequest.builder().container_id_type("chat").container_id(chat)
        builder = builder.start_time(str(since)).sort_type("ByCreateTimeAsc").page_size(50)
        builder = builder.card_msg_content_type(_CARD_AS_SENT)
        data = await self._data((builder.page_token(page) if page else builder).build(), "im:message:readonly")
        next_page = data["page_token"] if data.get("has_more") else ""
        return [sdk.Message(item) for item in data.get("items") or []], next_page

    async def close(self) -> None:
        await self._client.aclose()

    async def _data(self, request: sdk.BaseRequest, scope: str, **content: Any) -> Json:
        return json.loads(await self._authorised(request, scope, **content)).get("data") or {}

    async def _authorised(
        self, request: sdk.BaseRequest, scope: str, *, is_file: bool = False, **content: Any
    ) -> bytes:
        rejected = ""
        while True:
            token = await self._current_token(rejected)
            response, body = await self._request(request, headers={"Authorization": f"Bearer {token}"}, **content)
            if is_file and response.is_success:
                return body
            answer = _answer(response, body)
            if answer["code"] not in errors.STALE_TOKEN or rejected:
                self._raise_for(answer, response, scope)
                return body
            rejected = token

    async def _current_token(self, rejected: str) -> str:
        async with self._refreshing:
            if self._token == rejected or time.time() > self._token_until:
                credentials = {"app_id": self.app_id, "app_secret": self._app_secret}
                request = sdk.InternalTenantAccessTokenRequest.builder().build()
                try:
                    response, body = await self._request(request, json=credentials)
                    self._raise_for(answer := _answer(response, body), response, "")
                    self._token_until = time.time() + answer["expire"] - TOKEN_MARGIN
                    self._token = answer["tenant_access_token"]
                except Retry:
                    raise
                except (ChannelError, KeyError, TypeError) as failure:  # it says nothing of the message to be sent
                    raise Retry(f"no token was given: {failure}") from None
            return self._token

    async def _request(self, request: sdk.BaseRequest, **content: Any) -> tuple[httpx.Response, bytes]:
        path = request.uri
        for name, value in request.paths.items():
            path = path.replace(f":{name}", quote(value, safe=""))
        body = io.BytesIO()
        try:
            async with self._client.stream(
                request.http_method.name, path, params=request.queries, **content
            ) as response:
                async for chunk in response.aiter_bytes():
                    body.write(chunk)
                    if body.tell() > MAX_DOWNLOAD:
                        raise TooLarge("over 100 MB")
        except net.FAILURES as error:
            raise (Retry if net.never_sent(error) else MaybeDelivered)(f"{type(error).__name__}: {error}") from None
        return response, body.getvalue()

    def _raise_for(self, answer: Json, response: httpx.Response, scope: str) -> None:
        if not answer["code"]:
            return
        reset = response.headers.get("x-ogw-ratelimit-reset", "")
        error = errors.sort(answer["code"], one_line(str(answer.get("msg")), 200), response.status_code, reset, scope)
        if isinstance(error, NeedsOwner) and str(error) not in self._explained:
            self._explained.add(str(error))
            log.error("feishu: %s", error)
        raise error


def _answer(response: httpx.Response, body: bytes) -> Json:
    with contextlib.suppress(ValueError):
        if isinstance(answer := json.loads(body), dict) and isinstance(answer.get("code"), int):
            return answer
    if response.status_code == 413:
        raise TooLarge("HTTP 413")
    raise (MaybeDelivered if response.is_success else Retry)(
        f"HTTP {response.status_code} without an answer from Feishu"
    )
