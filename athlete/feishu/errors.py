"""What each of Feishu's error codes means for the gateway. Most come with HTTP 400, so the status says little."""

from __future__ import annotations

from athlete.gateway.channel import ChannelError, NeedsOwner, Permanent, Reformat, Retry, TooLarge, Unexplained

STALE_TOKEN = {99991661, 99991663, 99991664, 99991665, 99991666, 99991668}
CREDENTIALS = (
    "Feishu rejected ATHLETE_FEISHU_APP_ID or ATHLETE_FEISHU_APP_SECRET. Copy them again from the developer console."
)

_PUBLISH = "in the developer console, and publish a new version."
_BOT_OFF = f"The app's bot capability is off. Turn it on {_PUBLISH}"
_NO_SCOPE = f"The app lacks the scope {{scope}}. Add it {_PUBLISH}"
_OWNER_MUST_FIX = {
    10003: CREDENTIALS,
    10014: CREDENTIALS,
    230006: _BOT_OFF,
    234007: _BOT_OFF,
    230013: f"The app is unpublished, or this user is outside its availability range. Include them {_PUBLISH}",
    230027: _NO_SCOPE,
    99991672: _NO_SCOPE,
    99991662: "The app is disabled. Enable it in the admin console.",
    99991403: "The tenant's monthly quota of API calls is used up. Raise it, or wait for next month.",
}
PASSING = {99991400, 230020, 230049, 232096, *STALE_TOKEN}
_PERMANENT = {230002, 230029, 230034, 230035, 230053, 230022, 230028, 230055, 234010}
_TOO_LARGE = {234006, 234037}


def sort(code: int, message: str, status: int, reset: str, scope: str) -> ChannelError:
    reason = f"{message} (code {code})"
    if code in _OWNER_MUST_FIX:
        return NeedsOwner(f"{_OWNER_MUST_FIX[code].format(scope=scope)} (code {code})")
    if code in _TOO_LARGE:
        return TooLarge(reason)
    if code in PASSING or status == 429 or status >= 500:
        return Retry(reason, float(reset) if reset.isdigit() else 0)
    if code in _PERMANENT:
        return Permanent(reason)
    # Codes from 230000 to 239999 are about this message or its recipient. Any other is no reason to lose an answer.
    return Reformat(reason) if 230000 <= code < 240000 else Unexplained(reason)
