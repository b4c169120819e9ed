"""What a channel is: a platform's wire format in and out, and nothing else."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class Attachment:
    ref: str
    """What `Channel.fetch` needs to find it."""
    name: str
    media_type: str = ""
    """Just `image` for a picture whose name does not give its format."""
    size: int = 0
    is_voice: bool = False


@dataclass(frozen=True)
class Inbound:
    """A message from a private chat."""

    chat: str
    sender: str
    id: str
    version: str
    """With `id`, the message's identity. An edit has another version, and a replay the same."""
    position: int
    """Grows along the chat, in the same units as `Channel.send` returns."""
    sent_at: float
    text: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    unsupported: str = ""
    """The kind of any content that cannot be read."""
    quote: str = ""
    refers_to: str = ""
    """A message that it quotes or forwards, which `Channel.complete` has yet to fetch."""
    forwarded_from: str = ""
    edited: bool = False
    thread: str = ""
    language: str = ""
    group: str = ""
    """Shared by the pieces of an album."""
    more_within: float = 0
    """Seconds in which another piece of the same input may follow."""
    cut_midway: bool = False
    """The next piece continues the text with no break."""
    is_pasted: bool = False
    """Set by the gateway on a later piece of a paste that would otherwise read as a command."""
    origin: str = ""
    """Set where the program, not a channel, submitted it."""
    heading: str = ""
    """Goes before its answer."""


@dataclass(frozen=True)
class Part:
    text: str
    style: Literal["plain", "markdown", "code"] = "plain"


@dataclass(frozen=True)
class Upload:
    name: str
    path: str


@dataclass(frozen=True)
class Outbound:
    parts: list[Part]
    file: Upload | None = None


Kind = Literal["tool", "progress", "reply", "file", "gate", "answer"]
"""`progress` is a todo list or text between calls. `reply` is the gateway's own word, as to a command."""

PROGRESS: tuple[Kind, ...] = ("tool", "progress")

Piece = dict[str, Any]
"""One send's worth of a message, as JSON that only its channel reads."""


@dataclass(frozen=True)
class Envelope:
    chat: str
    thread: str
    key: str
    """The same for each attempt at one piece, for a platform that can drop repeats."""
    kind: Kind
    preface: str
    """Plain text that goes before the piece."""

    @property
    def silent(self) -> bool:
        return self.kind in PROGRESS


@dataclass(frozen=True)
class Offset:
    account: str
    value: int


@dataclass(frozen=True)
class Policy:
    allowed: tuple[str, ...]
    """The first is the owner."""
    allow_list_setting: str
    progress: Literal["events", "brief", "off"]
    max_download: int
    max_upload: int
    progress_burst: int = 10
    """Progress messages that may go at once. After these it is one a second."""
    typing_seconds: float = 4
    max_retries: int = 6
    base_delay: float = 1
    max_delay: float = 30
    language: str = "en"
    """For a user whose own is not known."""
    drops_repeats_for: float = 0
    """Seconds in which the platform ignores a second send under the same key."""
    arrives_in_order: bool = True
    is_rationed: bool = True
    """The platform limits how often a chat may be written to."""
    attended: bool = True
    """Someone is there to answer a gate."""
    is_lasting: bool = True
    """Its chats can still be reached after this process has ended."""


@dataclass
class Connection:
    last_contact: float | None = None
    problem: str = ""
    contact_file: Path | None = None
    """Its time shows the last contact to other processes."""
    problem_file: Path | None = None

    def heard(self) -> None:
        self.last_contact = time.time()
        if self.contact_file:
            with contextlib.suppress(OSError):
                self.contact_file.touch()

    def report(self, problem: str) -> None:
        if self.problem_file and (problem != self.problem or self.last_contact is None):
            with contextlib.suppress(OSError):
                self.problem_file.write_text(problem, "utf-8")
        self.problem = problem


@dataclass(frozen=True)
class Identity:
    name: str
    link: str = ""
    """Opens a chat with the bot and sends the text that is appended to it."""


class ChannelError(Exception):
    """Its kind tells the gateway what to do next."""


class Retry(ChannelError):
    """Nothing was delivered. `after` is a wait that the platform demands, in seconds."""

    def __init__(self, reason: str, after: float = 0) -> None:
        super().__init__(reason)
        self.after = after


class NeedsOwner(Retry):
    """It will keep failing until the owner acts. The channel has logged how."""


class MaybeDelivered(ChannelError):
    pass


class Reformat(ChannelError):
    """A simpler form of the piece may be accepted."""


class Unexplained(Reformat, Retry):
    """It may be about the piece, or about the bot. Plainer forms are tried, and the plainest again and again."""


class Permanent(ChannelError):
    pass


class TooLarge(Permanent):
    pass


class Intake(Protocol):
    """Where a channel hands over what it receives."""

    def offset(self, account: str) -> tuple[int, float] | None:
        """The stored offset, and when it was stored."""

    def known_chats(self) -> dict[str, int]:
        """The chats of allowed people, each with the position of the first message received in it."""

    async def receive(self, messages: list[Inbound], offset: Offset | None = None) -> None:
        """Once this returns, and not before, the messages may be confirmed to the platform."""

    def caught_up(self) -> None:
        """What was sent while the service was down has been handed over."""

    async def pause(self, chat: str) -> bool:
        """Wait until all is answered and delivered, or a gate is open. True for a gate."""


class Channel(Protocol):
    """Its calls to the platform raise `ChannelError`. The methods that have a body are optional."""

    name: str
    policy: Policy
    connection: Connection

    async def listen(self, intake: Intake) -> None:
        """Receive until cancelled, or until the user has left. Raises `SetupError` only for what the owner must fix."""

    async def identify(self) -> Identity:
        """Check the credentials without disturbing a service. Raises `SetupError` if they are rejected."""

    async def complete(self, message: Inbound) -> Inbound:
        """The message with what it `refers_to` filled in."""
        return message

    async def fetch(self, attachment: Attachment) -> bytes: ...

    def render(self, message: Outbound) -> list[Piece]:
        """Called off the event loop."""

    def simplify(self, piece: Piece) -> list[Piece]:
        """The same content in a plainer form, or nothing if there is none."""
        return []

    async def send(self, envelope: Envelope, piece: Piece) -> int:
        """Returns the new message's position."""

    async def acknowledge(self, message: Inbound) -> None:
        return

    async def show_typing(self, chat: str, thread: str) -> None:
        return

    async def show_draft(self, chat: str, thread: str, draft: int, markdown: str) -> None:
        raise Permanent("this channel shows no drafts")

    async def close(self) -> None:
        return
