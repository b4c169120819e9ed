import asyncio
import re
import subprocess

import pytest

from athlete.config import Settings
from athlete.goals.worktrees import Conflict, Worktrees
from athlete.store import StateFolder
from athlete.tools.boundary import Workspace
from athlete.tools.toolbox import Toolbox
from tests.support.model_server import hang, read, shell, todo, use, write
from tests.support.stage import OTHER
from tests.support.waiting import until


def update(task, action, text=""):
    return "task_update", {"id": task, "action": action, "text": text}


def create(text, **more):
    return "task_create", {"goal": 1, "text": text, **more}


def run_of(request):
    """The number and text of the task that a request is for, and how many steps it has taken."""
    found = re.search(r"claimed task (\d+), and do only that: (.*)", request.said())
    steps = sum(message["role"] == "assistant" for message in request.messages)
    return (int(found[1]), found[2], steps) if found else (0, "", steps)


def git(bot, *arguments):
    command = ["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments]
    return subprocess.run(command, cwd=bot.project, check=True, capture_output=True, text=True).stdout


def merge(task, request, *more):
    name = re.search(r"in the worktree ([\w-]+)", request.said())[1]
    check = shell("grep -q . shared.txt", check=True)
    return use(
        todo(), *more, ("worktree_merge", {"name": name}), check, update(task, "complete", "ok"), todo("completed")
    )


async def test_five_tasks_two_teammates_and_a_gate_finish_across_a_kill_and_a_new_session(bot):
    git(bot, "init", "-q")
    git(bot, "commit", "-q", "--allow-empty", "-m", "start")
    (bot.project / "shared.txt").write_text("uncommitted\n")
    killed = asyncio.Event()

    async def brain(request):
        task, text, steps = run_of(request)
        name = text.removeprefix("Make ")
        if text.startswith("Make") and steps == 0:
            if name == "d" and "→ blue" not in request.said():
                return use(("ask_user", {"question": "Which colour?"}))
            hello = [("team_message", {"goal": 1, "to": "bob", "text": "hello from a"})] if name == "a" else []
            return use(todo(), shell(f"echo $(cat shared.txt ?.txt 2>&-) {name} >> {name}.txt"), *hello)
        if text.startswith("Make") and steps == 1 and "on its way" not in request.results[-1]:
            await killed.wait()
            close = [("goal_update", {"goal": 1, "action": "close", "text": "All five."})] if name == "e" else []
            return use(todo("completed"), update(task, "complete", f"{name}.txt"), *close)
        return merge(task, request) if text.startswith("Merge") and steps == 0 else "Over."

    bot.model.script(
        use(
            ("goal_create", {"objective": "Five files"}),
            *(("teammate_start", {"goal": 1, "name": name}) for name in ("ann", "bob")),
            create("Make a", assignee="ann"),
            create("Make b", assignee="bob"),
            create("Make c", blocked_by=[1, 2]),
            create("Make d", blocked_by=[3], assignee="lead"),
            create("Make e", blocked_by=[4], assignee="lead"),
        ),
        "Started.",
    )
    bot.model.brain = brain
    await bot.start()
    assert await bot.ask("do it as a goal") == "Started."
    await until(lambda: {run_of(each)[::2] for each in bot.model.requests} >= {(1, 1), (2, 1)})
    await until(lambda: any("A message from ann: hello from a" in each.said() for each in bot.model.requests))
    assert not (bot.project / "a.txt").exists() and "Claimed 2" in await bot.ask("/status")
    await bot.ask("/new")
    await bot.restart()
    killed.set()
    await bot.shown("needs your decision: Which colour?")
    assert await bot.ask("/tasks", OTHER) == "No goals."
    assert "recorded" in await bot.ask("blue")
    await bot.shown("Goal 1 is finished: All five.")

    assert (bot.project / "a.txt").read_text() == "uncommitted a\n"
    assert (bot.project / "c.txt").read_text() == "uncommitted uncommitted a uncommitted b c\n"
    assert (bot.project / "e.txt").exists() and not list(bot.project.glob(".athlete-worktrees/*/"))
    assert git(bot, "log", "--all", "--format=%s") == "start\n"


async def test_a_conflict_is_reported_and_unmerged_work_is_kept(bot):
    git(bot, "init", "-q")
    (shared := bot.project / "shared.txt").write_text("old\n")

    def brain(request):
        task, text, steps = run_of(request)
        if text == "Edit" and steps == 0:
            shared.write_text("the user's\n")
            return use(
                todo(), write("shared.txt", "ann's\n"), read(shared), update(1, "complete", "ok"), todo("completed")
            )
        if text.startswith("Merge") and steps == 0:
            return merge(task, request, ("worktree_remove", {"name": "ann-1"}))
        if text.startswith("Merge") and steps == 1:
            assert shared.read_text() == "the user's\n"
            return merge(task, request, write(".athlete-worktrees/ann-1/shared.txt", "both\n"))
        return "Over."

    bot.model.script(
        use(("goal_create", {"objective": "G"}), ("teammate_start", {"goal": 1, "name": "ann"}), create("Edit")), "Ok."
    )
    bot.model.brain = brain
    await bot.start()
    bot.say("go")
    await bot.shown("Gap: nothing is runnable")
    results = "\n".join(result for request in bot.model.requests for result in request.results)
    assert all(text in results for text in ("PATH_NOT_ALLOWED", "so it stays", "CONFLICT", "is not merged yet"))
    assert bot.showing("met conflicts in: shared.txt") and shared.read_text() == "both\n"


async def test_what_git_cannot_merge_is_neither_dropped_nor_overwritten(bot):
    git(bot, "init", "-q")
    (bot.project / ".gitignore").write_text("out/\n")
    (data := bot.project / "d.bin").write_bytes(b"\0old")
    state = StateFolder.create(bot.project)
    trees = Worktrees(Toolbox(Settings(), Workspace.create(bot.project, state, Settings())))
    tree = await trees.ensure("owner", "ann-1", refresh=True)
    (bot.project / "part.txt").write_text("new")
    await trees.ensure("owner", "ann-1", refresh=True)
    assert (tree / "part.txt").exists()
    (tree / "out").mkdir()
    (tree / "out/report.md").write_text("work")
    assert not await trees.remove("owner", "ann-1")
    with pytest.raises(Conflict, match=r"out/ \(git does not track"):
        await trees.merge("owner", "ann-1")
    (tree / "out").rename(bot.project / "out")
    (tree / "d.bin").write_bytes(b"\0ann")
    data.write_bytes(b"\0user")
    for _ in range(2):
        with pytest.raises(Conflict, match=r"delete d\.bin\.CONFLICT"):
            await trees.merge("owner", "ann-1")
    assert data.read_bytes() == b"\0user"
    (tree / "d.bin.CONFLICT").unlink()
    assert await trees.merge("owner", "ann-1") == ["d.bin"]


async def test_stop_pauses_a_goal_and_a_task_that_keeps_failing_goes_to_the_user(bot, marker):
    bot.model.script(use(todo(), shell(f"sleep {marker}")))
    await bot.start()
    await bot.ask("/goal Tidy up")
    await until(lambda: bot.running(marker))
    await bot.ping()
    assert await bot.ask("/stop") == "Stopped.\nGoal 1 is paused. /goal resume 1 goes on."
    assert not bot.running(marker)
    await bot.ask("/goal resume")
    await bot.shown("was tried 3 times without being completed")
    assert "Goal 2" not in await bot.ask("/goal status")
    await bot.ping()  # the question is no longer the last thing said, so this is no answer to it
    assert "recorded" in await bot.ask("try again", reply_to_message={"text": bot.showing("was tried")[0].text})


async def test_a_quota_of_tokens_ends_a_run_in_the_middle(bot):
    bot.model.script("Hello.", use(("list_files", {})), hang)
    await bot.start()
    await bot.ask("hi")
    await bot.json("goal", "add", "Small", "--tokens", "100")
    await bot.json("task", "add", "Look", "--goal", "1")
    await bot.shown("Goal 1 is paused. Its quota is used up.")
    assert "Runnable 1" in await bot.ask("/goal")


async def test_a_subagent_has_a_fresh_context_the_same_rules_and_stops_with_its_caller(bot, marker):
    def ask(**more):
        return "subagent", {"task": "help", **more}

    bot.model.script(
        use(("load_tools", {"group": "board"}), ask()),
        use(todo(), write("a.py", "x"), ask()),
        lambda request: f"{'private' in request.said()} {request.results[1:]}",
        use(todo(), ask(may_edit=True), todo("completed")),
        use(todo(), write("a.md", "x"), todo("completed")),
        "Wrote it.",
        "Done.",
        use(todo(), ask(may_edit=True)),
        use(todo(), shell(f"sleep {marker}")),
    )
    await bot.start()
    assert "Changed: a.md" in await bot.ask("private words")
    assert re.match(r"False .*READ_ONLY.*UNKNOWN_TOOL", bot.model.last.results[1])
    assert "task_list" in bot.model.requests[3].tools and "task_list" not in bot.model.last.tools
    bot.say("again")
    await until(lambda: bot.running(marker))
    assert await bot.ask("/stop") == "Stopped."
    assert not bot.running(marker)


async def test_a_subagent_resumes_with_its_question_and_its_edits_and_approvals_are_its_callers(bot):
    (notes := bot.project / "notes.md").write_text("precious")
    (bot.project / "old.md").touch()
    bot.model.script(
        use(todo(), ("subagent", {"task": "help", "may_edit": True}), shell("touch c.txt"), todo("completed")),
        use(todo(), write("notes.md", "gone"), shell("rm old.md"), ("ask_user", {"question": "Which colour?"})),
        use(shell("touch a.txt"), todo("completed")),
        lambda request: request.results[3],
        "Done.",
    )
    await bot.start(sandbox="off", approvals=None)
    assert "rm old.md" in await bot.ask("go")
    assert await bot.ask("/approve always") == "Which colour?"
    await until(lambda: bot.log.count("sent gate") == 2)
    await bot.restart()
    assert "Changed: a.txt, c.txt, notes.md, old.md" in await bot.ask("magenta")
    assert "magenta" in bot.model.last.results[1]
    assert "Reverted: notes.md" in await bot.ask("/undo") and notes.read_text() == "precious"


async def test_a_later_run_answers_for_what_an_earlier_one_left_unchecked(bot):
    bot.model.script(use(todo(), write("app.py", "x = 1")), hang)
    await bot.start()
    await bot.ask("/goal make the app work")
    await bot.asked(2)
    await bot.ask("/stop")
    complete = update(1, "complete", "ok")
    bot.model.script(use(complete, shell("python app.py", check=True), complete, todo(), write("late.py", "")))
    await bot.ask("/goal resume 1")
    await bot.shown("changed after task 1 was completed, and not verified: late.py")
    assert "Check your changes first: app.py" in bot.model.last.results[0]
    assert "Reverted: late.py" in (await bot.cli("undo"))[1]


async def test_reset_ends_a_run_and_keeps_the_goal_the_routines_and_the_memory(bot):
    bot.model.script(use(todo(), write("a.py", "")), hang)
    await bot.start()
    await bot.ask("/memory add I like tea")
    await bot.json("routine", "add", "an old note", "--at", "2999-01-01", "--reminder")
    await bot.ask("/goal do the thing")
    await bot.asked(2)
    await bot.ask("/routines run 1")
    await bot.shown("Reminder")
    await bot.stop()
    await bot.cli("reset", "--yes")
    bot.model.script(hang)
    await bot.start()
    await bot.asked(3)
    assert "Its run was cut off" in bot.model.last.said() and "tea" in bot.model.last.said("system")
    await bot.ping()
    assert "an old note" not in bot.model.last.said() and "an old note" in await bot.ask("/routines")


async def test_a_monitor_is_looked_at_on_its_cadence(bot):
    bot.set_clock("2027-03-01T12:00Z")
    bot.model.brain = "Nothing new."
    await bot.start()
    await bot.ask("hi")
    await bot.json("goal", "add", "Watch")
    await bot.json("task", "add", "Look", "--goal", "1", "--every-seconds", "3600")
    await bot.asked(2)
    while "Claimed" in (state := await bot.ask("/goal")):
        pass
    assert "Monitoring 1" in state and len(bot.model.requests) == 2
    bot.set_clock("2027-03-01T13:01Z")
    await bot.asked(3)
    assert "How its last run ended: done: Nothing new." in bot.model.last.said()
