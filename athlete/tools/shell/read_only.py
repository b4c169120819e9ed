"""Whether a shell command only reads. Whatever is not known to be harmless counts as a change."""

from __future__ import annotations

import re
from collections.abc import Callable

from tree_sitter import Node

from athlete.tools.shell.syntax import Command, Script, text, word

# No argument makes one of these write or run anything.
_ALWAYS = {
    *("ls", "cat", "head", "tail", "wc", "stat", "du", "df", "pwd", "cd", "echo", "true", "false", ":", "sleep", "seq"),
    *("basename", "dirname", "realpath", "readlink", "which", "type", "whoami", "id", "uname", "nproc", "uptime"),
    *("cut", "tr", "nl", "rev", "tac", "comm", "cmp", "diff", "paste", "column", "fold", "od", "hexdump", "strings"),
    *("grep", "egrep", "fgrep", "jq", "md5sum", "sha1sum", "sha256sum", "ps", "free", "printenv", "exit"),
}
_STRUCTURE = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "redirected_statement"),
    *("if_statement", "elif_clause", "else_clause", "do_group", "comment", "command", "command_name"),
    *("word", "number", "string", "string_content", "raw_string", "concatenation", "file_descriptor"),
    *("simple_expansion", "variable_name", "special_variable_name", "command_substitution", "herestring_redirect"),
    *("unary_expression", "binary_expression", "test_operator"),
}
_GIT_READERS = {"status", "log", "diff", "show", "blame", "shortlog", "describe", "rev-parse", "ls-files", "grep"}
_GIT_LISTS = {"branch": {"-a", "-r", "-v", "-vv", "--all", "--list", "--show-current"}, "remote": {"-v"}, "tag": {"-l"}}
_SED_ADDRESS = r"(\d+|\$|/[\w .^$-]*/)"
_SED_PRINTS = re.compile(rf"(({_SED_ADDRESS}(,{_SED_ADDRESS})?)?([pqd]|s/[^/\\\[\n]*/[^/\\\n]*/[gip]*)(;|\Z))+")
_FIND_ACTIONS = ("-exec", "-ok", "-delete", "-fprint", "-fls")
_RUNTIMES = {"python", "python3", "node", "npm", "git", "gcc", "java", "cargo", "pip", "uv"}


def holds(script: Script, also: Callable[[Command], bool] = lambda _: False) -> bool:
    """True if every part reads, or is a command that `also` accepts."""
    return (
        script.plain
        and all(map(_harmless, script.nodes))
        and all(reads(command) or also(command) for command in script.commands)
    )


def has_option(arguments: list[str], letters: str, *names: str) -> bool:
    """Short options can be bundled, and long ones shortened."""
    for argument in arguments:
        if argument.startswith("--"):
            if (name := argument[2:].partition("=")[0]) and any(known.startswith(name) for known in names):
                return True
        elif argument.startswith("-") and set(argument) & set(letters):
            return True
    return False


def reads(command: Command) -> bool:
    if command.name in _ALWAYS:
        return True
    # For the rest an option decides, and an expansion or a file's name could turn out to be one.
    if any(not word.known or (word.glob and word.value[0] in "*?[-") for word in command.words):
        return False
    arguments = command.arguments
    operands = [argument for argument in arguments if not argument.startswith("-") or argument == "-"]
    if command.name in _RUNTIMES and arguments == ["--version"]:
        return True
    match command.name:
        case "git":
            return _git_reads(arguments)
        case "find":
            return not any(argument.startswith(_FIND_ACTIONS) for argument in arguments)
        case "sed":
            options_known = set(arguments) - set(operands) <= {"-n", "-E", "-r"}
            return options_known and bool(operands) and _is_plain(command, operands[0], _SED_PRINTS.fullmatch)
        case "awk":
            options_known = all(argument.startswith("-F") and argument[2:] for argument in {*arguments} - {*operands})
            harmless = re.compile(r"(?!.*system)[^>|@]*", re.DOTALL).fullmatch
            return options_known and bool(operands) and _is_plain(command, operands[0], harmless)
        case "sort":
            return not has_option(arguments, "oT", "output", "compress-program", "temporary-directory")
        case "uniq":  # a second operand is its output file
            return len(operands) <= 1 and "--" not in arguments and not any(word.glob for word in command.words)
        case "rg":
            return not has_option(arguments, "z", "pre", "search-zip", "hostname-bin")
        case "tree":
            return not has_option(arguments, "oR")
        case "file":
            return not has_option(arguments, "CzZ", "compile", "uncompress", "uncompress-noreport")
        case "date":
            return all(argument.startswith("+") or argument in ("-u", "-I", "-R") for argument in arguments)
        case "printf" | "test":  # with -v, bash assigns or evaluates a name
            return not any(argument.startswith(("-v", "-R")) for argument in arguments)
        case "env" | "hostname":
            return not arguments
        case "command":
            return arguments[:1] == ["-v"]
    return False


def _is_plain(command: Command, program: str, accepts: Callable[[str], object]) -> bool:
    return bool(accepts(program)) and not any(word.glob and word.value == program for word in command.words)


def _git_reads(arguments: list[str]) -> bool:
    action, *rest = arguments[arguments[:1] == ["--no-pager"] :] or [""]
    if action in _GIT_LISTS:
        return set(rest) <= _GIT_LISTS[action]
    return action in _GIT_READERS and not has_option(rest, "O", "output", "ext-diff", "open-files-in-pager", "help")


def _harmless(node: Node) -> bool:
    source = text(node)
    match node.type:
        case "file_redirect":
            targets = [word(target).value for target in node.children_by_field_name("destination")]
            operator = next(child.type for child in node.children if not child.is_named)
            if len(targets) != 1:  # the parser files later arguments here, where no rule would see them
                return False
            if operator == "<":
                return not targets[0].startswith("/dev/")
            return targets[0] == "/dev/null" or (operator == ">&" and targets[0] in ("1", "2"))
        case "variable_assignment":
            return bool(re.fullmatch(r"(LC_ALL|LANG|TZ|CI|NO_COLOR)=[\w.-]*", source))
        case "expansion":
            return bool(re.fullmatch(r"\$\{\w+\}", source))
        case "for_statement":  # an upper-case variable could be PATH
            return bool(re.match(r"for [a-z]+ in ", source))
        case "test_command":
            return bool(re.fullmatch(r"\[ (! )?-[defrsx] [\w./][\w./-]* \]", source))
        case "command_substitution":
            return source.startswith("$(")
        case "word" | "string_content":  # a substitution that the parser took for text
            return "`" not in source and "$(" not in source and "$[" not in source
    return node.type in _STRUCTURE
