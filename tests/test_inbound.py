"""Whatever arrives is either read in a form that can be stored, or fails in a way that its channel skips."""

import contextlib
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from athlete.feishu import content
from athlete.gateway.channel import Inbound
from athlete.store import dump, load
from athlete.telegram import inbound
from athlete.telegram.poller import MALFORMED as TELEGRAM_SKIPS

TEXT = st.text(st.characters() | st.just("\ud83d"), max_size=8)
MESSAGE = {"message_id": 1, "date": 1, "chat": {"id": 1, "type": "private"}, "from": {"id": 1}}


def documents(*keys, words=()):
    leaves = st.none() | st.integers(-1, 2**40) | TEXT | st.sampled_from([True, *words])
    fields = st.sampled_from(keys)
    values = st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(fields, inner), max_leaves=8
    )
    return st.dictionaries(fields, values, max_size=4)


@settings(max_examples=80)
@given(
    documents(
        *("text", "caption", "photo", "document", "voice", "file_id", "file_name", "mime_type", "entities", "url"),
        *("type", "quote", "reply_to_message", "forward_origin", "sender_user_name", "media_group_id", "sticker"),
        words=["text_link"],
    )
)
def test_any_telegram_update(fields):
    message = None
    with contextlib.suppress(*TELEGRAM_SKIPS):
        message = inbound.parse({"message": MESSAGE | fields}, "7")
    if message:
        assert load(Inbound, dump(message).encode()) == message


@given(st.text(min_size=1))
def test_a_text_arrives_whole_on_both_channels(text):
    assert inbound.parse({"message": MESSAGE | {"text": text}}, "7").text == text
    assert content.read("om_1", "text", json.dumps({"text": text}), []).text == text


@settings(max_examples=80)
@given(
    st.sampled_from(["text", "post", "image", "file", "audio", "interactive", "sticker"]),
    documents("text", "title", "content", "tag", "href", "files", "file_key", "file_name", words=["a", "md", "file"]),
)
def test_any_feishu_body(kind, body):
    read = content.read("om_1", kind, json.dumps(body), [])
    message = Inbound("c", "s", "i", "", 1, 1, read.text, list(read.files.values()), read.unsupported)
    assert load(Inbound, dump(message).encode()) == message
