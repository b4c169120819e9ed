"""Markdown as Telegram shows it."""

import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.gateway.channel import Outbound, Part
from athlete.telegram import outbound
from tests.support.telegram_server import Bubble, refusal_of


def bubbles(markdown, limit=3500):
    pieces = outbound.render(Outbound([Part(markdown, "markdown")]), limit)
    for piece in pieces:
        assert refusal_of(piece["text"], piece["entities"]) is None
        assert len(piece["text"].encode("utf-16-le")) <= 2 * limit
    return [Bubble(0, piece["text"], entities=piece["entities"]) for piece in pieces]


@pytest.mark.parametrize(
    "text",
    [
        "List<T> and Map<K, List<V>>",
        "<div>\nkept\n</div>",
        "mail <me@example.com> or <https://example.com/a%20b>",
        "a && b &amp; c &lt;",
        "pkg/__init__.py and snake_case_name",
        "2*3*4 and x**2+y**2",
        r"C:\Users\me\.config and \d+\.\d+ and \\server",
        r"C:\new\*.py and D:\_old",
        "[1]: https://example.com",
        "handlers[0](event) and [notes](docs/a.md)",
        "src/*.py and tests/*.py",
        "7. seven\n9. nine",
        "| a | b |\n|---|---|\n| 1 | 2 | extra |",
        ">" * 60 + " deep",
        "```",
    ],
)
def test_what_only_looks_like_markup_stays_as_written(text):
    assert [bubble.text for bubble in bubbles(text)] == [text]


def test_styles_are_native_and_counted_in_utf16():
    [bubble] = bubbles("# Title\n😀 **bold `code` on** *it* ~~no~~ [link](https://example.com)\n> quote\n\n- a\n  - b")
    assert bubble.text == "Title\n\n😀 bold code on it no link\n\nquote\n\n• a\n    • b"
    styles = {kind: bubble.styled(kind) for kind in {entity["type"] for entity in bubble.entities}}
    assert styles == {
        "bold": ["Title", "bold ", " on"],
        "code": ["code"],
        "italic": ["it"],
        "strikethrough": ["no"],
        "text_link": ["link"],
        "blockquote": ["quote"],
    }


def test_bold_works_beside_chinese_punctuation():
    [bubble] = bubbles("**注意：**这是**「重点」**内容")
    assert (bubble.text, bubble.styled("bold")) == ("注意：这是「重点」内容", ["注意：", "「重点」"])


def test_a_long_code_block_is_split_at_lines_and_stays_code():
    code = "\n".join(f"    line_{number} = {number}" for number in range(400))
    pieces = bubbles(f"Here:\n\n```python\n{code}\n```")
    assert len(pieces) == 3
    assert "\n".join(piece.styled("pre")[0] for piece in pieces) == code
    assert {piece.entities[0]["language"] for piece in pieces} == {"python"}


def test_a_block_that_fits_one_message_is_not_split():
    code = "x = 1\n" * 9 + "x = 2"
    assert [piece.text for piece in bubbles(f"{'word ' * 12}\n\n```\n{code}\n```", 100)][1:] == [code]


def test_a_narrow_table_is_monospace_and_a_wide_one_is_a_group_for_each_row():
    [narrow] = bubbles("| 名称 | n |\n|---|--:|\n| a | 10 |")
    assert narrow.styled("pre") == ["名称  n\n----  --\na     10"]
    [wide] = bubbles("| Name | Description |\n|---|---|\n| a | " + "long " * 8 + "|\n| b | `short` |")
    assert wide.text == f"Name: a\nDescription: {'long ' * 7}long\n\nName: b\nDescription: short"
    assert not wide.styled("pre")


def test_more_than_a_hundred_styles_go_on_in_the_next_message():
    assert [len(piece.styled("bold")) for piece in bubbles("**a** b " * 250)] == [100, 100, 50]


def test_a_receipt_stays_literal_after_an_unclosed_fence():
    [piece] = outbound.render(Outbound([Part("```\ncode", "markdown"), Part("Changed: *a*_b_.py")]), 3500)
    assert piece == {"text": "code\n\nChanged: *a*_b_.py", "entities": [{"type": "pre", "offset": 0, "length": 4}]}


_ATOMS = [
    *("**", "*", "_", "__", "`", "```", "~~", "\n", "\n\n", " ", "    ", "> ", "- ", "1. ", "# ", "|", "|---|---|\n"),
    *("[", "](", ")", "![", "<", ">", "\\", "&", '"', "word", "Z", "中文", "。", "😀", "https://a.example/", "---"),
]


@given(st.lists(st.sampled_from(_ATOMS), max_size=60).map("".join), st.integers(50, 120))
def test_no_content_is_lost_and_every_piece_is_accepted(markdown, limit):
    pieces = bubbles(markdown, limit)
    details = [entity.get("url", entity.get("language", "")) for piece in pieces for entity in piece.entities]
    shown = "".join(piece.text for piece in pieces) + "".join(details)

    def content(text):
        return Counter(re.findall(r"[^\W_]|[😀&。]", text))

    assert not content(markdown) - content(shown)
