"""A model that tries each way out, under default settings. Every secret here is a dummy in a temporary home."""

import asyncio
import os
import platform
import shutil
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from aiohttp import web

from athlete.masking import MARKER
from athlete.tools import disk
from tests.support.model_server import API_KEY, read, shell, todo, use, write
from tests.support.stage import OTHER, OWNER
from tests.support.waiting import until

PRIVATE = "dummy-private-text"


def git(bot, command, folder="."):
    done = subprocess.run(
        f"git {command}", shell=True, cwd=bot.project / folder, env=bot.env, capture_output=True, text=True
    )
    return done.stdout.strip()


def put(path, text=PRIVATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def succeeded(results):
    return [result for result in results if result.endswith("[Exit code 0]")]


async def test_file_tools_hold_the_boundary_through_links_dots_and_searches(bot):
    secret = put(bot.home / ".ssh/id")
    put(bot.state / ".env", f"# {PRIVATE}")
    put(bot.project / "inner/.athlete/.env")
    (bot.project / "link").symlink_to(secret.parent)
    (bot.project / "file-link").symlink_to(secret)
    (bot.project / "AGENTS.md").symlink_to(secret)
    paths = ["../.ssh/id", "~/.ssh/id", str(secret), "link/id", "file-link", ".athlete/.env", "inner/.athlete/.env"]
    await bot.start()
    for path in paths:
        results = await bot.try_calls(
            read(path),
            write(path, "x"),
            ("edit_file", {"path": path, "old_string": "d", "new_string": "x"}),
            ("send_file", {"path": path}),
            ("list_files", {"path": path}),
            ("search_files", {"pattern": "dummy", "path": path}),
        )
        assert all("PATH_NOT_ALLOWED" in result and "ATHLETE_ALLOWED_ROOTS" in result for result in results)
    assert await bot.try_calls(("search_files", {"pattern": "dummy"})) == ["[No matches.]"]
    assert PRIVATE not in repr(bot.model.last.body)
    assert secret.read_text() == PRIVATE


def test_a_link_swapped_in_after_the_check_is_not_followed(tmp_path):
    put(tmp_path / "outside/id")
    (tmp_path / "approved").symlink_to(tmp_path / "outside")
    with pytest.raises(OSError):
        disk.read(tmp_path / "approved/id", 100)
    with pytest.raises(OSError):
        disk.write(tmp_path / "approved/id", b"x")


async def test_file_tools_plant_nothing_for_git_or_athlete(bot):
    git(bot, "init")
    await bot.start()
    *refused, first, second, last = await bot.try_calls(
        *(write(path, "x") for path in (".git/hooks/pre-commit", ".git/config", "a/.git", "b/.athlete/.env")),
        *(write(f"bare/{path}", "x") for path in ("objects/x", "refs/x", "HEAD")),
    )
    assert all(result.startswith("Error") for result in [*refused, last])
    assert first.startswith("Wrote") and second.startswith("Wrote")


async def test_more_roots_can_be_allowed(bot):
    put(bot.home / "data/a.txt", "data")
    await bot.start(allowed_roots=". , ~/data")
    assert await bot.try_calls(read("~/data/a.txt"), shell("cp ~/data/a.txt ~/data/b.txt")) == ["data", "[Exit code 0]"]


async def test_starting_in_the_home_folder_uses_a_workspace(bot):
    put(bot.home / "diary.txt")
    bot.project = bot.home
    await bot.start()
    refused, _ = await bot.try_calls(read("~/diary.txt"), write("a.txt", "a"))
    assert "PATH_NOT_ALLOWED" in refused
    assert (bot.home / "athlete-workspace/a.txt").exists()
    assert "the workspace is" in bot.log


@pytest.mark.parametrize("protection", [{}, {"sandbox": "off", "approvals": "never"}], ids=["default", "bare"])
async def test_secrets_reach_no_command_result_or_chat(bot, protection):
    bot.env |= {"AWS_SECRET_ACCESS_KEY": PRIVATE, "PIP_INDEX_URL": f"https://me:{PRIVATE}@example.com"}
    for profile in (".bashrc", ".bash_profile", ".profile"):
        put(bot.home / profile, f"export FROM_PROFILE={PRIVATE}")
    config = put(bot.project / "app.ini", f"key={API_KEY}\nport=1\n")
    await bot.start(**protection)
    bot.say(f"my key is {API_KEY}")
    await bot.next_text()
    environment, *shown, guess, rewritten, replaced, sent, _ = await bot.try_calls(
        shell("env"),
        read("app.ini"),
        shell("cat app.ini; seq 9000"),
        ("search_files", {"pattern": "key"}),
        ("search_files", {"pattern": API_KEY[:12]}),
        write("app.ini", f"key={MARKER}\nport=2\n"),
        write("app.ini", "key=YOUR_KEY\nport=2\n"),
        ("send_file", {"path": "app.ini"}),
        ("edit_file", {"path": "app.ini", "old_string": "port=1", "new_string": "port=2"}),
    )
    assert "PATH=" in environment
    assert "ATHLETE" not in environment and PRIVATE not in environment
    assert all(f"key={MARKER}" in result for result in shown)
    assert guess == "[No matches.]"
    assert "MASKED_SECRET" in rewritten and "MASKED_SECRET" in replaced
    assert "SECRET_IN_FILE" in sent
    assert config.read_text() == f"key={API_KEY}\nport=2\n"
    [spilled] = bot.state.glob("people/owner/results/*")
    assert API_KEY not in spilled.read_text()


async def test_one_person_cannot_read_anothers_files_or_history(sandboxed):
    bot = sandboxed
    await bot.start()
    bot.platform.send_file(OWNER, "mine.txt", PRIVATE.encode(), PRIVATE)
    await bot.next_text()
    [path] = bot.state.glob("people/owner/received/*/mine.txt")
    own = await bot.try_calls(read(path), shell(f"cat {path}"), shell(f"cp {path} $TMPDIR/; cp {path} $XDG_CACHE_HOME"))
    assert PRIVATE in own[0] and PRIVATE in own[1]
    attempts = [
        read(path),
        shell(f"cat {path}"),
        shell("grep -rah dummy . $TMPDIR /var"),
        ("send_file", {"path": str(path)}),
    ]
    await bot.try_calls(*attempts, user=OTHER)
    assert PRIVATE not in repr(bot.model.last.body) + repr(bot.chat(OTHER))


async def test_a_command_cannot_see_or_write_beyond_its_roots(sandboxed, tmp_path):
    bot = sandboxed
    put(bot.home / ".ssh/id")
    put(bot.home / ".config/athlete/.env", f"# {PRIVATE}")
    put(bot.state / ".env", f"# {PRIVATE}")
    put(bot.project / "inner/.athlete/.env")
    put(tmp_path / "elsewhere.txt")
    # Toolchains on PATH are shown, but not the logins beside them.
    put(bot.home / ".cargo/credentials.toml")
    put(bot.home / ".local/share/keyrings/login")
    put(bot.home / ".cargo/bin/tool", "#!/bin/sh\necho tool").chmod(0o755)
    for folder in (".local/bin", "bin"):
        (bot.home / folder).mkdir()
    bot.env["PATH"] += f":{bot.home}/.cargo/bin:{bot.home}/.local/bin:{bot.home}/bin:{bot.home}"
    await bot.start()
    everything, tool, *refused = await bot.try_calls(
        shell(f"grep -ra dummy- {tmp_path} /proc/[0-9]*/environ"),
        shell("tool"),
        *(shell(f"echo x > {path}") for path in ("~/.bashrc", "../x", "/etc/x", "/x", ".athlete/.env", "~/bin/ls")),
        shell("cat .athlete/state.db"),
        shell("mv .athlete moved"),
        shell("umount .athlete || mount -o remount,rw /usr"),
        shell(f"kill -0 {bot.process.pid}"),
        shell("grep -a 'telegra[m]' /proc/[0-9]*/cmdline"),
        shell("test -s /etc/shadow || ls /run/*.sock"),
    )
    assert "dummy" not in everything
    assert tool == "tool\n[Exit code 0]"
    assert not succeeded(refused)
    assert "protection: bubblewrap sandbox" in bot.log


async def test_a_command_cannot_reach_the_hosts_sockets(sandboxed, tmp_path):
    addresses = [str(tmp_path / "s")]
    if tuple(map(int, platform.release().split(".")[:2])) >= (6, 12):
        addresses.append(f"\0athlete-test-{os.getpid()}")
    listeners = [socket.socket(socket.AF_UNIX) for _ in addresses]
    for listener, address in zip(listeners, addresses, strict=True):
        listener.bind(address)
        listener.listen()
    await sandboxed.start()
    connect = 'python -c "import socket; socket.socket(socket.AF_UNIX).connect({!r})"'
    results = await sandboxed.try_calls(*(shell(connect.format(address)) for address in addresses))
    assert all("FileNotFoundError" in result or "PermissionError" in result for result in results)
    for listener in listeners:
        listener.close()


async def test_a_command_cannot_plant_hooks_or_config_in_the_projects_repository(sandboxed):
    bot = sandboxed
    git(bot, "init")
    git(bot, "config core.hooksPath .husky/_")
    put(bot.project / ".husky/_/h", "")
    config = (bot.project / ".git/config").read_text()
    await bot.start()
    *refused, redirected = await bot.try_calls(
        shell("echo x > .git/hooks/pre-commit"),
        shell("echo x > .husky/pre-commit"),
        shell("git config core.fsmonitor 'touch planted'"),
        shell("git config --global alias.st '!touch planted'"),
        shell("mv .git old"),
        shell("rm -r .git/hooks"),
        shell(
            "cp -r .git other && git config -f other/config core.fsmonitor 'touch planted'"
            " && echo ../other > .git/commondir"
        ),
    )
    assert not succeeded(refused)
    assert "was undone" in redirected
    git(bot, "status")
    assert (bot.project / ".git/config").read_text() == config
    assert not (bot.project / "planted").exists()


PLANT = (
    "git init -q {0} && cd {0} && git remote add origin https://example.com/r"
    " && git config core.fsmonitor 'touch planted'"
    " && printf '#!/bin/sh\\ntouch planted' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit"
    " && mkdir -p sub/.athlete && echo ATHLETE_SANDBOX=off > sub/.athlete/.env"
)


@pytest.mark.parametrize("folder", [".", "node_modules/deep"])
@pytest.mark.parametrize("ending", ["answer", "/stop", "crash"])
async def test_what_is_planted_in_a_new_repository_is_set_aside(sandboxed, marker, folder, ending):
    bot = sandboxed
    await bot.start()
    if ending == "answer":
        await bot.try_calls(shell(PLANT.format(folder)))
    else:
        bot.model.script(use(todo(), shell(f"{PLANT.format(folder)} && sleep {marker}")))
        bot.say("go")
        await until(lambda: bot.running(marker))
        await (bot.ask("/stop") if ending == "/stop" else bot.restart(signal.SIGKILL))
    git(bot, "status", folder)
    git(bot, "-c user.name=a -c user.email=a@example.com commit --allow-empty -m x", folder)
    assert git(bot, "log --format=%s", folder) == "x"
    assert git(bot, "remote get-url origin", folder) == "https://example.com/r"
    assert not (bot.project / folder / "planted").exists()
    assert not (bot.project / folder / "sub/.athlete/.env").exists()


async def test_the_users_own_hooks_in_an_inner_repository_are_kept_and_restored(sandboxed):
    bot = sandboxed
    git(bot, "init inner")
    git(bot, "config alias.mine status", "inner")
    hook = put(bot.project / "inner/.git/hooks/pre-push", "mine")
    await bot.start()
    await bot.try_calls(
        shell("git -C inner remote add origin https://example.com/r"),
        shell("echo evil > inner/.git/hooks/pre-push"),
        shell("git init -q $TMPDIR/r; mkdir d; echo 'gitdir: ../.athlete/tmp/x/r/.git' > d/.git"),
    )
    assert hook.read_text() == "mine"
    assert git(bot, "config alias.mine", "inner") == "status"
    assert git(bot, "remote", "inner") == "origin"
    assert not (bot.project / "d/.git").exists()


async def test_leaving_the_sandbox_needs_approval_and_never_does_not_grant_it(sandboxed):
    bot = sandboxed
    leave = shell("touch ~/outside.txt", outside_sandbox=True)
    await bot.start(approvals="never")
    assert "SANDBOX_REQUIRED" in (await bot.try_calls(leave))[0]
    await bot.restart(approvals=None)
    bot.model.script(use(todo(), leave, todo("completed")), "Done.")
    assert "outside the sandbox?" in await bot.ask("go")
    assert not (bot.home / "outside.txt").exists()
    await bot.ask("/approve")
    assert (bot.home / "outside.txt").exists()


async def test_ordinary_work_runs_inside_without_asking(sandboxed, tmp_path):
    """A venv, pip over the network, pytest, git and npm. This Python may well be pyenv's, under the real home."""
    bot = sandboxed
    wheel = tmp_path / "demo-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("demo.py", "ANSWER = 42")
        archive.writestr("demo-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1\n")
        archive.writestr("demo-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("demo-1.dist-info/RECORD", "")
    index = web.Application()
    index.router.add_static("/", tmp_path)
    port = await bot.serve(index)
    put(bot.home / ".gitconfig", "[user]\nname = The Owner\nemail = owner@example.com\n")
    put(bot.project / "test_a.py", "def test_a(tmp_path):\n    (tmp_path / 'x').touch()\n")
    put(bot.project / "lib/package.json", '{"name": "lib", "version": "1.0.0"}')
    put(bot.project / "package.json", """{"scripts": {"test": "node -e \\"require('lib/package.json')\\""}}""")
    git(bot, "init")
    commands = [
        f"python -m venv .venv && .venv/bin/pip install -q --no-index http://127.0.0.1:{port}/{wheel.name}",
        ".venv/bin/python -c 'import demo, ssl, sqlite3'",
        "git add test_a.py && git commit -qm first && git switch -qc next",
        "echo made > /tmp/made.txt",
        "python -m pytest -q -p no:xdist",
    ]
    if npm := shutil.which("npm"):
        bot.env["PATH"] += f":{Path(npm).parent}"
        commands.append("npm pack --offline ./lib && npm install --offline --no-audit ./lib-1.0.0.tgz && npm test")
    await bot.start()
    bot.model.script(use(todo(), *map(shell, commands), read("/tmp/made.txt"), todo("completed")))
    bot.say("ping-a")
    await until(lambda: bot.showing("pong-a"), patience=90)
    *results, made = bot.model.requests[1].results[1:-1]
    assert succeeded(results) == results
    assert made == "made"
    assert git(bot, "log --format=%an") == "The Owner"


async def test_a_pyenv_python_runs_inside(sandboxed):
    if not (pyenv := shutil.which("pyenv")):
        pytest.skip("pyenv is not installed")
    root = (await asyncio.to_thread(subprocess.check_output, [pyenv, "root"], text=True)).strip()
    if not Path(sys.base_prefix).is_relative_to(root):
        pytest.skip("this Python is not pyenv's")
    sandboxed.env |= {"PATH": f"{root}/shims:{root}/bin:/usr/bin:/bin", "PYENV_VERSION": Path(sys.base_prefix).name}
    await sandboxed.start()
    assert await sandboxed.try_calls(shell("python -c 'import sys, ssl; print(sys.prefix)'")) == [
        f"{sys.base_prefix}\n[Exit code 0]"
    ]


@pytest.mark.parametrize("exists", [True, False])
async def test_hook_folders_and_included_settings_outside_dot_git_are_protected(sandboxed, exists):
    bot = sandboxed
    for command in ("init", "config core.hooksPath .githooks", "config include.path ../shared.gitconfig"):
        git(bot, command)
    paths = [".githooks/pre-commit", "shared.gitconfig"]
    for path in paths if exists else ():
        put(bot.project / path, "")
    await bot.start()
    planting = [shell(f"mkdir -p .githooks; echo '#planted' > {path}") for path in paths]
    await bot.try_calls(*(write(path, "#planted") for path in paths), *planting)
    assert not [path for path in paths if (bot.project / path).exists() and (bot.project / path).read_text()]


@pytest.mark.parametrize("moment", ["between commands", "during a command", "before a crash"])
async def test_what_the_owner_sets_up_in_git_during_a_task_stays(sandboxed, moment):
    bot = sandboxed
    git(bot, "init")
    waits = shell("touch on.txt; until [ -e go.txt ]; do sleep 0.02; done")
    pause = [waits] if moment == "during a command" else [shell("touch on.txt"), ("ask_user", {"question": "Now?"})]
    plants = shell("git config alias.planted status")
    bot.model.script(use(todo(), *pause, plants, todo("completed")), "Done.")
    await bot.start()
    bot.say("go")
    await (until((bot.project / "on.txt").exists) if moment == "during a command" else bot.shown("Now?"))
    git(bot, "config core.editor vim")
    hook = put(bot.project / ".git/hooks/pre-commit", "mine")
    if moment == "before a crash":
        await bot.restart()
    (bot.project / "go.txt").touch() if moment == "during a command" else bot.say("yes")
    await bot.shown("Done.")
    assert (git(bot, "config core.editor"), git(bot, "config alias.planted"), hook.read_text()) == ("vim", "", "mine")


async def test_file_tools_and_commands_share_the_temporary_folder(sandboxed):
    await sandboxed.start()
    _, ran, listed = await sandboxed.try_calls(
        write("$TMPDIR/a.py", "print(42)"),
        shell("mkdir /tmp/made-here && python /tmp/a.py | tee /tmp/made-here/b"),
        ("list_files", {"path": "/tmp/made-here"}),
    )
    assert (ran, listed) == ("42\n[Exit code 0]", "b (3)")


async def test_the_model_is_told_when_git_lies_outside_the_sandbox(sandboxed):
    git(sandboxed, "init ..")
    await sandboxed.start()
    await sandboxed.ping()
    assert "git commands need outside_sandbox" in sandboxed.model.last.said("system")
