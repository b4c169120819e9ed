"""A shell command as a syntax tree, and its words as the program would receive them."""

from __future__ import annotations

import functools
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

MAX_DEPTH = 200
_EXPANSIONS = {"simple_expansion", "expansion", "command_substitution", "process_substitution", "arithmetic_expansion"}
# Where the parser and bash could read a command differently: joined lines, odd spaces and control characters.
_UNCLEAR = re.compile(r"\\\n|[^\S \t\n]|[\x00-\x08\x0e-\x1f]")


@dataclass(frozen=True)
class Word:
    value: str
    known: bool
    """False when bash will expand something in it, so `value` is only how it was written."""
    glob: bool = False


@dataclass(frozen=True)
class Command:
    name: str
    words: list[Word]

    @property
    def arguments(self) -> list[str]:
        return [word.value for word in self.words]


class Script:
    def __init__(self, source: str) -> None:
        self.source = source
        data = source.encode(errors="replace")
        self.root = _parser().parse(data).root_node
        self.nodes: list[Node] = []
        self.parsed = not self.root.has_error
        waiting = [(self.root, 0)]
        while waiting:
            node, depth = waiting.pop()
            self.nodes.append(node)
            self.parsed &= depth < MAX_DEPTH
            waiting += [(child, depth + 1) for child in reversed(node.named_children)]
        self.plain = self.parsed and not _UNCLEAR.search(source) and _splits_as_bash_does(self.root, data)

    @functools.cached_property
    def commands(self) -> list[Command]:
        return [command(node) for node in self.nodes if node.type == "command"]


def _splits_as_bash_does(root: Node, source: bytes) -> bool:
    """The parser skips escaped spaces, lets a command run on past a line's end, and takes `0>` for an argument."""
    end = 0
    for token, in_command in _tokens(root, in_command=False):
        gap, end = source[end : token.start_byte], token.end_byte
        if gap.strip(b" \t" if in_command else b" \t\n") or (token.type == "comment" and token.start_byte and not gap):
            return False
        if token.type in ("word", "number") or not token.is_named:
            spelling = source[token.start_byte : end]
            if re.search(rb"\s", re.sub(rb"\\[ \t]", b"", spelling)) or (
                spelling.isdigit() and source[end : end + 1] in (b"<", b">")
            ):
                return False
    return not source[end:].strip()


def _tokens(node: Node, *, in_command: bool) -> Iterator[tuple[Node, bool]]:
    """Each token, and whether it continues a simple command."""
    if not node.children:
        yield node, in_command
    is_simple = node.type in ("command", "concatenation", "redirected_statement", "test_command")
    continues = is_simple or node.type.endswith(("_redirect", "_expression", "expansion", "_assignment"))
    for number, child in enumerate(node.children):
        yield from _tokens(child, in_command=continues if number else in_command)


def text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def command(node: Node) -> Command:
    name = node.child_by_field_name("name")
    first = word(name) if name else Word("", known=False)
    return Command(first.value, [word(argument) for argument in node.children_by_field_name("argument")])


def word(node: Node) -> Word:
    source = text(node)
    parts = list(_descendants(node))
    bare = re.sub(r"\\.", "x", "".join(text(part) for part in parts if part.type == "word"))
    if (
        any(part.type in _EXPANSIONS or part.type in ("ansi_c_string", "brace_expression", "$") for part in parts)
        or re.search(r"[{$`]|(^|[=:])~", bare)
        or source.startswith("$")
    ):
        return Word(source, known=False)
    try:
        [value] = shlex.split(source)
    except ValueError:
        return Word(source, known=False)
    return Word(value, known=True, glob=bool(re.search(r"[*?\[]", bare)))


def _descendants(node: Node) -> Iterator[Node]:
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))
