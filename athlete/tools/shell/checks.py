"""Whether a shell command is a check: one whose success says something about the changes."""

from __future__ import annotations

import os
import re

from tree_sitter import Node

from athlete.tools.shell import read_only
from athlete.tools.shell.syntax import Command, Script, command, text

_RECOGNISED = re.compile(
    r"(pytest|py\.test|unittest|doctest|py_compile|compileall|tox|nox|mypy|pyright|pylint|flake8|pyflakes"
    r"|ruff check|(ruff format|black|prettier|cargo fmt) .*--check"
    r"|jest|vitest|mocha|tsc|eslint|node --(test|check)"
    r"|(npm|pnpm|yarn|bun|deno) (run )?(test|build|lint|check|typecheck)"
    r"|go (test|build|vet)|golangci-lint run|cargo (test|build|check|clippy|nextest)|(dotnet|swift|mix) (test|build)"
    r"|(mvnw?|gradlew?) (-\S+ |clean )*(test|verify|compile|package|build|check)|ctest|cmake --build"
    r"|make( -\S+)*( (test|tests|check|lint|build|all)|$)|rspec|rubocop|phpunit|shellcheck|(bash|sh) -n)([ :].*)?",
    re.DOTALL,
)
_WRAPPER = re.compile(
    r"^((uv|poetry|pdm|pipenv|hatch|coverage) run( -\S+)*|npx( -\S+)*|uvx|(bundle|pnpm) exec|python[\d.]* -m"
    r"|timeout \S+|time|env|exec|command|\w+=\S*) "
)
_RUNS_NOTHING = {"--version", "--help", "--collect-only", "--co", "--exit-zero", "--dry-run", "--if-present"}
_ASKS_ABOUT_ITSELF = re.compile(r"\S+ -[hV]|tsc -v|make( .*)? -[nq]( .*)?")
_PROVES_NOTHING = {
    *("true", ":", "echo", "printf", "pwd", "date", "sleep", "exit", "cd", "set", "export", "env", "whoami", "id"),
    *("uname", "seq", "yes", "wait", "cp", "mv", "rm", "rmdir", "touch", "mkdir", "tee", "chmod", "ln", "sed"),
}
_VIEWERS = {"ls", "cat", "head", "tail", "wc", "sort", "uniq", "tr", "cut", "stat", "file", "du", "find", "tree"}
_SEQUENCES = {"program", "subshell", "compound_statement", "do_group"}


def is_check(script: Script, *, declared: bool) -> bool:
    if not script.parsed or any(map(_hides_failures, script.commands)):
        return False
    deciders = _deciders(script.root, errexit=False)
    if not all(each in deciders or read_only.reads(each) for each in script.commands):
        deciders = [each for each in deciders if each.name not in _VIEWERS]  # `python a.py; ls a.py` hides a failure
    return any(recognised(each) or (declared and _can_fail(each)) for each in deciders)


def only_checks(script: Script) -> bool:
    """True if each part is a recognised check or reads."""
    return read_only.holds(script, also=recognised)


def recognised(command: Command) -> bool:
    return bool(_RECOGNISED.fullmatch(_unwrapped(command))) and not _runs_nothing(command)


def _runs_nothing(command: Command) -> bool:
    return bool(_RUNS_NOTHING & set(command.arguments) or _ASKS_ABOUT_ITSELF.fullmatch(_unwrapped(command)))


def _unwrapped(command: Command) -> str:
    line = " ".join([os.path.basename(command.name), *command.arguments])
    while (shorter := _WRAPPER.sub("", line)) != line:
        line = shorter
    return line


def _can_fail(command: Command) -> bool:
    name, _, rest = _unwrapped(command).partition(" ")
    if name in _PROVES_NOTHING or _runs_nothing(command):
        return False
    if name == "git":
        return bool({"--exit-code", "--check", "--quiet"} & set(command.arguments))
    if name in _VIEWERS:  # they can fail only on a file that they are given
        return any(not re.fullmatch(r"-.*|\d+|\.", word) for word in command.arguments)
    trivial = r"-c (pass|print\((\d*|'[^']*'|\"[^\"]*\")\)|exit\(0?\))?"
    return not (name.startswith("python") and re.fullmatch(trivial, rest))


def _hides_failures(command: Command) -> bool:
    if command.name == "set":
        return any(argument.startswith("+") and argument != "+x" for argument in command.arguments)
    return command.name == "trap" and "exit" in " ".join(command.arguments).split()


def _deciders(node: Node, *, errexit: bool) -> list[Command]:
    """The commands whose failure makes `node` fail. Checks run with pipefail, so that is all of a pipeline."""
    parts = [child for child in node.named_children if child.type != "comment"]
    match node.type:
        case "command":
            found = command(node)
            if found.name in ("bash", "sh") and found.arguments[:1] in (["-c"], ["-lc"]) and len(found.words) > 1:
                inner = Script(found.arguments[1])
                piped = any(part.type == "pipeline" for part in inner.nodes)  # the inner shell has no pipefail
                return _deciders(inner.root, errexit=False) if inner.parsed and not piped else []
            return [found]
        case "test_command":
            return [Command("test", [])]
        case "negated_command":
            return [each for each in _deciders(parts[0], errexit=False) if each.name.endswith("grep")]
        case "redirected_statement":
            return _redirected(parts, errexit)
        case "pipeline":
            return [each for part in parts for each in _deciders(part, errexit=False)]
        case "list" if any(child.type == "&&" for child in node.children):
            return [] if _exits_well(parts[0]) else [each for p in parts for each in _deciders(p, errexit=False)]
        case "list":
            return _deciders(parts[0], errexit=False) if _exits_badly(parts[-1]) else []
        case "if_statement" | "for_statement" | "while_statement":
            if re.search(r"\bexit +[1-9]", text(node)):
                return [Command("test", [])]
            return _deciders(parts[-1], errexit=True) if errexit and node.type == "for_statement" else []
    return _sequence(parts, errexit) if node.type in _SEQUENCES else []


def _sequence(parts: list[Node], errexit: bool) -> list[Command]:
    found: list[Command] = []
    for part, following in zip(parts, [*parts[1:], None], strict=False):
        if _exits_well(part):
            break
        errexit = errexit or bool(re.match(r"set +-[a-z]*e", text(part)))
        in_background = part.next_sibling is not None and part.next_sibling.type == "&"
        if part.type == "list":  # even with errexit, a failure on the left of && does not end the script
            decides = bool(re.search(r"\|\|.*\bexit +[1-9$]", text(part), re.DOTALL))
        else:
            decides = errexit and part.type != "negated_command"
        if (following is None or decides or text(following) == "exit $?") and not in_background:
            found += _deciders(part, errexit=errexit)
    return found


def _redirected(parts: list[Node], errexit: bool) -> list[Command]:
    # The parser files what follows a here-document's marker, such as `|| true`, under the redirection.
    if any(child.type == "||" for part in parts[1:] for child in part.children):
        return []
    return _deciders(parts[0], errexit=errexit)


def _exits_well(node: Node) -> bool:
    return bool(re.fullmatch(r"exit( +0)?", text(node)))


def _exits_badly(node: Node) -> bool:
    return bool(re.search(r"(^|[;{(\n] *)(exit +([1-9]\d*|\$\?)|false)[\s;})]*$", text(node)))
