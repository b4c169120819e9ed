"""Turns a voice note into text, through a transcription endpoint or with faster-whisper."""

from __future__ import annotations

import asyncio
import importlib.util
from pathlib import Path

import httpx
import tenacity

from athlete import net
from athlete.child import ChildDied, in_child
from athlete.config import Settings
from athlete.text import well_formed

PATH = "/audio/transcriptions"
LOCAL_SECONDS = 900  # the first run downloads the model


class NotSetUp(Exception):
    pass


class Failed(Exception):
    pass


async def transcribe(settings: Settings, audio: Path) -> str:
    try:
        if settings.transcription_base_url:
            text = await _remotely(settings, audio)
        elif importlib.util.find_spec("faster_whisper"):
            model = settings.transcription_model or "small"
            text = await in_child(f"{__name__}:locally", model, str(audio), seconds=LOCAL_SECONDS, memory=None)
        else:
            raise NotSetUp
    except httpx.HTTPStatusError as error:
        raise Failed(f"HTTP {error.response.status_code}: {error.response.text}") from None
    except (*net.FAILURES, ChildDied, OSError, ValueError, KeyError, TypeError) as error:
        raise Failed(str(error) or type(error).__name__) from None
    return well_formed(text).strip()


def locally(model: str, audio: str) -> str:
    from faster_whisper import WhisperModel

    segments, _ = WhisperModel(model, device="cpu", compute_type="int8").transcribe(audio, vad_filter=True)
    return "".join(segment.text for segment in segments)


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code == 429 or error.response.is_server_error
    return isinstance(error, net.FAILURES)


@tenacity.retry(
    retry=tenacity.retry_if_exception(_may_pass),
    stop=tenacity.stop_after_attempt(3),
    wait=tenacity.wait_exponential(multiplier=0.5),
    reraise=True,
)
async def _remotely(settings: Settings, audio: Path) -> str:
    url = settings.transcription_base_url.removesuffix(PATH) + PATH
    same_host = httpx.URL(url).netloc == httpx.URL(settings.base_url).netloc
    key = settings.transcription_api_key or (settings.api_key if same_host else None)
    # Both platforms record Opus in Ogg, and endpoints go by the name: they refuse `.oga`.
    name = "voice.ogg" if audio.suffix in (".oga", ".opus", "") else f"voice{audio.suffix}"
    async with httpx.AsyncClient(timeout=httpx.Timeout(120, connect=10), **net.client_options(url)) as client:
        response = await client.post(
            url,
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            data={"model": settings.transcription_model or "whisper-1"},
            files={"file": (name, await asyncio.to_thread(audio.read_bytes))},
        )
    return str(response.raise_for_status().json()["text"])
