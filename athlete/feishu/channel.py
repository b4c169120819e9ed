"""Feishu behind the channel contract."""

from __future__ import annotations

import asyncio
import time
import uuid
from pathlib import Path

from athlete.config import Settings
from athlete.errors import SetupError
from athlete.feishu import inbound, outbound
from athlete.feishu.api import MAX_DOWNLOAD, Api
from athlete.feishu.link import Link
from athlete.feishu.receiver import Receiver
from athlete.gateway.channel import (
    Attachment,
    Channel,
    Connection,
    Envelope,
    Identity,
    Inbound,
    Intake,
    NeedsOwner,
    Outbound,
    Piece,
    Policy,
    Reformat,
    TooLarge,
)


class FeishuChannel(Channel):
    """It has no sign for typing, and drafts would use up the monthly quota of calls."""

    name = "feishu"

    def __init__(self, settings: Settings) -> None:
        assert settings.feishu_app_id and settings.feishu_app_secret
        origin = settings.feishu_api_base_url.removesuffix("/open-apis")
        self._api = Api(origin, settings.feishu_app_id, settings.feishu_app_secret.get_secret_value())
        self.connection = Connection()
        self.policy = Policy(
            allowed=settings.feishu_allowed_user_ids,
            allow_list_setting="ATHLETE_FEISHU_ALLOWED_USER_IDS",
            progress=settings.progress or "brief",
            max_download=MAX_DOWNLOAD,
            max_upload=30 * 2**20,
            progress_burst=3,  # of five messages a second
            language="zh" if origin.endswith(".cn") else "en",
            drops_repeats_for=3600,
            arrives_in_order=False,
        )

    async def listen(self, intake: Intake) -> None:
        receiver = Receiver(self._api, intake)
        try:
            await Link(self._api, self.connection, receiver).run()
        finally:
            receiver.close()

    async def identify(self) -> Identity:
        try:
            await self._api.sign_in()
        except NeedsOwner as error:
            raise SetupError(f"{error} A Lark app also needs ATHLETE_FEISHU_API_BASE_URL.") from None
        return Identity(self._api.app_id)

    async def complete(self, message: Inbound) -> Inbound:
        return inbound.completed(message, await self._api.message(message.refers_to))

    async def fetch(self, attachment: Attachment) -> bytes:
        kind, message, key = attachment.ref.split(" ", 2)
        return await self._api.download(message, key, kind)

    def render(self, message: Outbound) -> list[Piece]:
        return outbound.render(message)

    def simplify(self, piece: Piece) -> list[Piece]:
        return outbound.simplify(piece)

    async def send(self, envelope: Envelope, piece: Piece) -> int:
        if "path" in piece:
            kind, data = piece["form"], await asyncio.to_thread(Path(piece["path"]).read_bytes)
            try:
                content = await self._api.upload(kind, piece["name"], data)
            except TooLarge as refusal:
                raise Reformat(str(refusal)) from None  # an image may still go as a file
        else:
            kind, content = await asyncio.to_thread(outbound.content, piece, envelope.preface)
        key = uuid.uuid5(uuid.NAMESPACE_OID, f"{envelope.chat}/{envelope.key}")
        sent = await self._api.send(envelope.chat, kind, content, str(key))
        return inbound.position(sent.create_time or time.time_ns() // 10**6, by_user=False)

    async def acknowledge(self, message: Inbound) -> None:
        await self._api.react(message.id, "OnIt")

    async def close(self) -> None:
        await self._api.close()
