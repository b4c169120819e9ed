"""Tries a model's or a channel's settings. Each raises `SetupError` with the setting to mend."""

from __future__ import annotations

import asyncio
import contextlib

import httpx

from athlete import net
from athlete.config import Settings
from athlete.config.load import variable
from athlete.errors import SetupError
from athlete.gateway.channel import ChannelError, Identity
from athlete.gateway.words import Words
from athlete.models import failures
from athlete.models.contract import Message, ModelError, Prompt
from athlete.models.endpoint import Endpoint
from athlete.operating.channels import Platform

SECONDS = 90
_TOOL = {"name": "nothing", "description": "Never needed.", "parameters": {"type": "object", "properties": {}}}


class Unreachable(SetupError):
    pass


async def list_models(settings: Settings) -> list[str]:
    """Empty where the endpoint keeps no list."""
    endpoint = Endpoint(settings)
    url, headers = endpoint.model("").listing
    await endpoint.close()
    try:
        async with httpx.AsyncClient(timeout=15, **net.client_options(url)) as client:
            response = await client.get(url, headers=headers)
    except net.FAILURES as error:
        raise _explained(ModelError("model_unreachable", str(error) or type(error).__name__)) from None
    if response.is_error and (error_said := failures.sort(response.status_code, response.text)).outcome == "model_key":
        raise _explained(error_said)
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return sorted(str(model["id"]) for model in response.json()["data"])
    return []


async def try_model(settings: Settings, name: str) -> None:
    endpoint = Endpoint(settings)
    try:
        async with asyncio.timeout(SECONDS):
            prompt = Prompt("This is a test of the connection.", [Message("user", "Say OK.")], [_TOOL])
            await endpoint.model(name).complete(prompt, lambda _: None, patient=False)
    except ModelError as error:
        raise _explained(error) from None
    except TimeoutError:
        raise _explained(ModelError("model_unreachable", f"no answer in {SECONDS} s")) from None
    finally:
        await endpoint.close()


def _explained(error: ModelError) -> SetupError:
    if error.outcome == "model_unreachable":
        return Unreachable(f"The endpoint does not answer. Check ATHLETE_BASE_URL and any HTTPS_PROXY. ({error})")
    if error.outcome in ("model_key", "model_credit", "model_no_tools"):
        return SetupError(Words("en")(error.outcome, detail=error.detail))
    return SetupError(f"The model did not answer. Check ATHLETE_MODEL, ATHLETE_BASE_URL and ATHLETE_API. ({error})")


async def try_channel(settings: Settings, platform: Platform) -> Identity:
    channel = platform.open(settings)
    try:
        return await channel.identify()
    except ChannelError as error:
        proxy = variable(platform.proxy) if platform.proxy else "HTTPS_PROXY"
        raise Unreachable(f"It cannot be reached. Check {proxy} and {variable(platform.address)}. ({error})") from None
    finally:
        await channel.close()
