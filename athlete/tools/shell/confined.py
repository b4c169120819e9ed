"""Whether a read-only command plainly stays inside the allowed roots.

With no sandbox, this decides what runs unasked. It says no to everything that it cannot follow.
"""

from __future__ import annotations

import glob
import itertools
import os
import shutil
from pathlib import Path

from athlete.host import within
from athlete.tools.boundary import Workspace
from athlete.tools.shell.read_only import has_option
from athlete.tools.shell.syntax import Command, Script, Word, word

MAX_PATHS = 2000

_TAKE_NO_FILES = {"echo", "printf", "pwd", "true", "false", ":", "sleep", "seq", "date", "tr", "basename", "dirname"}
_READ_NAMED_FILES = {"cat", "head", "tail", "wc", "stat", "cut", "nl", "tac", "comm", "cmp", "sort", "uniq", "sed"}
_READ_FOLDERS = {"ls", "grep", "egrep", "fgrep", "find", "du", "diff"}
_UNFOLLOWED = {"simple_expansion", "expansion", "command_substitution", "for_statement", "test_command"}
_FIND_LEAVES = ("-L", "-H", "-follow", "-files0-from")


def holds(script: Script, workspace: Workspace) -> bool:
    if any(node.type in _UNFOLLOWED for node in script.nodes):
        return False
    # Whether a `cd` took effect can depend on the run, so every path must be safe from each folder that it may be in.
    folders = [workspace.folder]
    for command in script.commands:
        if not all(word.known for word in command.words) or within(_program(command.name), workspace.roots):
            return False
        if command.name == "cd":
            if len(command.words) != 1 or command.words[0].glob or len(folders) > 8:
                return False
            if (target := command.arguments[0]).startswith("-") or ".." in target:
                return False
            folders += [Path(os.path.realpath(folder / target)) for folder in folders]
        elif not _stays(command, folders, workspace):
            return False
    redirects = (node for node in script.nodes if node.type == "file_redirect")
    targets = [word(target) for node in redirects for target in node.children_by_field_name("destination")]
    paths = _paths([target for target in targets if target.value != "/dev/null"], folders)
    return paths is not None and all(map(workspace.holds, folders + paths))


def _program(name: str) -> Path:
    return Path(shutil.which(name) or os.sep).absolute()


def _stays(command: Command, folders: list[Path], workspace: Workspace) -> bool:
    name, arguments = command.name, command.arguments
    if name in _TAKE_NO_FILES:  # but `echo /*` would list a folder
        return not any(word.glob for word in command.words)
    if name not in {"git", *_READ_NAMED_FILES, *_READ_FOLDERS} or has_option(arguments, "", "files0-from"):
        return False
    paths = _paths(command.words, folders)
    if paths is None or not all(map(workspace.holds, paths)):
        return False
    if name == "git":
        return _git_stays(arguments, folders)
    if name == "diff":  # it follows the links in a folder
        return not any(path.is_dir() for path in paths)
    if name in _READ_NAMED_FILES:
        return True

    if name == "find":
        follows_links, recurses = any(argument in _FIND_LEAVES for argument in arguments), True
    elif name.endswith("grep"):
        follows_links = has_option(arguments, "RS", "dereference-recursive")
        recurses = has_option(arguments, "rd", "recursive", "directories")
    else:
        follows_links = has_option(arguments, "L", "dereference")
        recurses = name == "du" or has_option(arguments, "R", "recursive")
    if not recurses:
        return not follows_links
    return not follows_links and not any(
        map(_holds_state, _starts(command, paths, folders), itertools.repeat(workspace))
    )


def _starts(command: Command, paths: list[Path], folders: list[Path]) -> list[Path]:
    """Where a recursive command may start. Unless its folder is plainly named, that includes the current one."""
    arguments = command.arguments
    if command.name == "find":
        named = bool(arguments) and arguments[0][:1] not in "-(!"
    else:
        operands = [argument for argument in arguments if not argument.startswith("-")]
        switches_only = all(set(argument[1:]) <= set("rRnilhscEFwa") for argument in {*arguments} - {*operands})
        named = switches_only and len(operands) > command.name.endswith("grep")
    return paths if named else paths + folders


def _holds_state(folder: Path, workspace: Workspace) -> bool:
    if any(hidden.is_relative_to(folder) for hidden in workspace.hidden):
        return True
    walked = list(itertools.islice(os.walk(folder), MAX_PATHS))
    return len(walked) == MAX_PATHS or any(".athlete" in inner for _, inner, _ in walked)


def _git_stays(arguments: list[str], folders: list[Path]) -> bool:
    """Only in the project's own repository, and only on what git tracks there."""
    untracked = has_option(arguments, "", "no-index", "untracked", "ignored", "others", "no-exclude-standard")
    return (
        len(folders) == 1
        and (folders[0] / ".git").exists()
        and not (untracked or ("ls-files" in arguments and has_option(arguments, "oi")))
        and not any(os.path.isabs(argument) or ".." in argument.split("/") for argument in arguments)
    )


def _paths(words: list[Word], folders: list[Path]) -> list[Path] | None:
    """Every path that the words could name, also as an option's value. None if that cannot be told."""
    names: list[str] = []
    for each in words:
        value = each.value
        if not each.known or len(value) > 1000:
            return None
        if each.glob:
            # Python and bash agree on * and ? in the last part of a path. Only a leading dot matches hidden names.
            folder, name = os.path.split(value)
            if set(value) & set("[\\") or set(folder) & set("*?") or name.startswith((".", "-")):
                return None
            matches = [match for base in folders for match in glob.glob(value, root_dir=base)]
            if any(match.startswith("-") for match in matches):
                return None
            names += matches
        if value.startswith("--"):
            names.append(value.partition("=")[2])
        elif value.startswith("-"):
            names += [value[start:] for start in range(2, len(value))]
        names.append(value)
    if len(names) * len(folders) > MAX_PATHS:
        return None
    return [Path(os.path.realpath(folder / name)) for folder in folders for name in names if name]
