"""What requests cost at list price. The price list is large, so this is run in a child process."""

from __future__ import annotations

import contextlib
from datetime import UTC, datetime
from typing import Any

import genai_prices


def cost(requests: list[dict[str, Any]], base_url: str) -> tuple[float, list[str], list[str]]:
    """Dollars, whose prices they are, and the models that are not on the list."""
    total, providers, unknown = 0.0, set(), set()
    for request in requests:
        usage = genai_prices.Usage(
            input_tokens=request["input_tokens"],
            output_tokens=request["output_tokens"],
            cache_read_tokens=request["cached_tokens"],
            cache_write_tokens=request["cache_write_tokens"],
        )
        sent = datetime.fromtimestamp(request["at"], UTC)
        for url in (base_url, None) if request["model"] not in unknown else ():
            with contextlib.suppress(LookupError, ValueError):
                price = genai_prices.calc_price(
                    usage, request["model"], provider_api_url=url, genai_request_timestamp=sent
                )
                total += float(price.total_price)
                providers.add(price.provider.name)
                break
        else:
            unknown.add(request["model"])
    return total, sorted(providers), sorted(unknown)
