"""What requests cost at list price. The price list is large, so this is run in a child process."""

from __future__ import annotations

import contextlib
import sqlite3
from datetime import UTC, datetime
from pathlib import Path

import genai_prices

_COUNTED = "SELECT * FROM requests WHERE session = ? AND input_tokens NOTNULL AND output_tokens NOTNULL"


def cost(database: Path, session: str, base_url: str) -> tuple[float, list[str], list[str]]:
    """Dollars, whose prices they are, and the models that are not on the list."""
    total, providers, unknown = 0.0, set(), set()
    db = sqlite3.connect(database)
    db.row_factory = sqlite3.Row
    for request in db.execute(_COUNTED, [session]):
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
