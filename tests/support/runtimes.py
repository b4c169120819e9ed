"""What a test needs to put any of the three runtimes through the same paces."""

import contextlib
import importlib.util
import os

import psutil
import pytest

from tests.support.model_server import shell, todo, use
from tests.support.program_models import ProgramModels
from tests.support.waiting import until

PACKAGES = {"codex": "codex_cli_bin", "claude": "claude_agent_sdk"}


def require(runtime):
    if runtime in PACKAGES and not importlib.util.find_spec(PACKAGES[runtime]):
        assert not os.environ.get("REQUIRE_ALL"), f"the {runtime} extra is not installed"
        pytest.skip(f"the {runtime} extra is not installed")


class Native:
    """How a model calls each runtime's tools."""

    shell_name = "run_shell"
    undoes = True

    def shell(self, command, outside=False):
        return shell(command, outside_sandbox=outside)

    def plan(self, status):
        return todo(status)

    def ask(self, question, *options):
        return "ask_user", {"question": question, "options": options}

    def host(self, name, **arguments):
        return name, arguments


class Codex(Native):
    shell_name = "exec_command"
    undoes = False

    def shell(self, command, outside=False):
        leaving = {"sandbox_permissions": "require_escalated", "justification": "Needed"} if outside else {}
        return "exec_command", {"cmd": command, "yield_time_ms": 30_000, **leaving}

    def plan(self, status):
        return "update_plan", {"plan": [{"step": "Do the job", "status": status}]}

    def ask(self, question, *options):
        choices = [{"label": option, "description": "this one"} for option in options]
        return "request_user_input", {
            "questions": [{"id": "q", "header": "Q", "question": question, "options": choices}]
        }


class Claude(Native):
    shell_name = "Bash"
    undoes = False

    def shell(self, command, outside=False):
        return "Bash", {"command": command, "dangerouslyDisableSandbox": outside}

    def plan(self, status):
        return "TodoWrite", {"todos": [{"content": "Do the job", "status": status, "activeForm": "Doing it"}]}

    def ask(self, question, *options):
        choices = [{"label": option, "description": "this one"} for option in options]
        return "AskUserQuestion", {
            "questions": [{"header": "Q", "question": question, "options": choices, "multiSelect": False}]
        }

    def host(self, name, **arguments):
        return f"mcp__athlete__{name}", arguments


DIALECTS = {"native": Native(), "codex": Codex(), "claude": Claude()}


async def run_on(bot, runtime):
    """Sets a stage up for that runtime, and returns its dialect."""
    require(runtime)
    if runtime != "native":
        bot.model = ProgramModels()
        bot.configure(runtime=runtime, base_url=f"http://127.0.0.1:{await bot.serve(bot.model.app)}/v1")
        # Both would back off for seconds before they report a scripted refusal.
        bot.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        (bot.state / "codex").mkdir(parents=True)
        retries = '[model_providers.athlete]\nname = "x"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
        (bot.state / "codex/config.toml").write_text(retries)
    return DIALECTS[runtime]


@pytest.fixture
async def tools(sandboxed, runtime):
    return await run_on(sandboxed, runtime)


def programs(parent=None):
    """The live Codex and Claude processes that a process has started, by default this one."""
    found = []
    for child in psutil.Process(parent and parent.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if os.path.basename(child.exe()) in PACKAGES and "leash.py" in " ".join(child.parent().cmdline()):
                found.append(child)
    return found


async def gone(processes):
    def is_live(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != "zombie"

    assert processes
    await until(lambda: not any(map(is_live, processes)))


async def results_of(bot, *calls):
    """Has the model make these calls, one a step, and returns their results."""
    bot.model.script(*map(use, calls), "Tried.")
    assert (await bot.ask("try it")).startswith("Tried.")
    return bot.model.last.results[-len(calls) :]
