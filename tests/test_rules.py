"""The rules of a native turn: plan first, verification, closeout, receipt and limits."""

import itertools

import pytest

from tests.support.model_server import read, shell, todo, use, write
from tests.support.stage import OTHER
from tests.support.waiting import until

DONE = todo("completed")


async def finish(bot, *calls):
    """The answer to a turn of these calls, and how often the model was pushed back."""
    bot.model.script(use(todo(), *calls, DONE))
    bot.model.brain = "Done."
    seen = len(bot.model.requests)
    answer = await bot.ask("go")
    return answer.removeprefix("Done.").strip(), len(bot.model.requests) - seen - 2


async def test_a_change_needs_an_open_todo_and_reading_or_checking_does_not(bot):
    (bot.project / "x").write_text("kept")
    refused = [write("a.txt", "a"), shell("ls && rm x"), shell("cat x > b"), shell("rm x", check=True)]
    allowed = [
        read("x"),
        shell("ls | wc -l"),
        shell("python -m compileall -q ."),
        shell("python -c 'import os'", check=True),
    ]
    bot.model.script(use(*refused, *allowed), "Done.")
    await bot.start()
    assert await bot.ask("go") == "Done."
    assert ["PLAN_REQUIRED" in result for result in bot.model.last.results] == [True] * 4 + [False] * 4
    assert sorted(path.name for path in bot.project.iterdir()) == [".athlete", "x"]


async def test_after_three_pushbacks_the_answer_goes_out_with_what_is_open(bot):
    bot.model.script(use(todo(), write("a.py", "x = 1")), "Try 1", "Try 2", "Try 3", "Try 4")
    await bot.start()
    assert await bot.ask("go") == "Try 4\n\nChanged: a.py\nNot verified: a.py\nStill open: Do the job"
    assert len(bot.showing("Try")) == 1
    assert "Open todos: Do the job" in bot.model.last.said()


async def test_these_verify_nothing(bot):
    await bot.start()
    for check in [
        shell("echo fine", check=True),
        shell("python bad.py || true", check=True),
        shell("python bad.py | tail -1", check=True),
        shell("python bad.py; echo $?", check=True),
        shell("python bad.py", check=True),
        shell("python -c 'import os'"),
        read("bad.py"),
    ]:
        receipt, pushbacks = await finish(bot, write("bad.py", "raise SystemExit(1)"), check)
        assert receipt.endswith("Not verified: bad.py") and pushbacks == 3, check
        await bot.ask("/new")


async def test_a_recognised_check_counts_only_after_the_last_change(bot):
    check = shell("python -m py_compile a.py")
    await bot.start()
    receipt, _ = await finish(bot, write("a.py", "x = 1"), check, shell("sed -i s/1/2/ a.py"))
    assert receipt == "Changed: a.py\nNot verified: a.py"
    assert await finish(bot, check) == ("Checked: python -m py_compile a.py passed", 0)


async def test_a_check_that_fails_after_one_that_passed_is_reported(bot):
    await bot.start()
    receipt, _ = await finish(
        bot, write("a.py", ""), shell("python a.py", check=True), shell("test -s a.py", check=True)
    )
    assert receipt == "Changed: a.py\nCheck failed: test -s a.py"


async def test_prose_and_data_are_read_back_each_for_itself(bot):
    await bot.start()
    assert await finish(bot, write("a.md", "# A"), shell("echo '{}' > b.json")) == (
        "Changed: a.md, b.json\nRead back: a.md, b.json",
        0,
    )
    receipt, _ = await finish(bot, write("bad.json", "{"), write("c.py", ""), write("d.txt", "d"))
    assert receipt.endswith("Read back: d.txt · Not verified: bad.json, c.py")
    assert any("bad.json does not read back" in result for result in bot.model.last.results)


async def test_what_changed_no_project_file_needs_no_check(bot):
    await bot.start()
    scratch = [write("scratch.py", "print(1)"), shell("python scratch.py > $TMPDIR/x"), shell("rm scratch.py")]
    assert await finish(bot, shell("python -c 'print(6 * 7)'"), *scratch) == ("", 0)


async def test_what_a_check_changes_is_recorded_but_its_products_do_not_nag(bot):
    build = "mkdir -p dist; date > dist/app.js; echo 'x = 1' > made.py && python made.py"
    await bot.start()
    receipt, _ = await finish(bot, shell(build, check=True))
    assert receipt == "Changed: made.py, dist/app.js\nNot verified: made.py"
    receipt, pushbacks = await finish(bot, shell(build, check=True))
    assert "Checked" in receipt
    assert pushbacks == 0


async def test_a_change_by_a_background_process_is_noticed(bot):
    late = shell("(until [ -e $TMPDIR/go ]; do sleep 0.01; done; touch late.py $TMPDIR/done) &")
    wait = shell("for i in 1 2 3 4 5 6 7 8; do ls $TMPDIR/done || sleep 0.1; done")
    await bot.start()
    receipt, _ = await finish(bot, late, shell("touch $TMPDIR/go"), wait)
    assert receipt.endswith("Not verified: late.py")


async def test_new_forgets_todos_and_pending_paths(bot):
    await bot.start()
    await finish(bot, write("a.py", ""))
    await bot.ask("/new")
    assert await bot.ask("/todos") == "No todos."


@pytest.mark.parametrize("cycle", [1, 3])
async def test_a_cycle_is_warned_at_its_third_round_and_ended_at_its_fifth(bot, cycle):
    calls = itertools.cycle([read(f"missing{number}") for number in range(cycle)])
    bot.model.brain = lambda _: use(next(calls))
    await bot.start()
    assert "kept repeating" in await bot.ask("go")
    warned = ["three times" in request.said() for request in bot.model.requests]
    assert warned == [False] * 3 * cycle + [True] * 2 * cycle


async def test_the_same_call_with_changing_results_is_no_cycle(bot):
    bot.model.script(*[use(shell("date +%N"))] * 7, "Done.")
    await bot.start()
    assert await bot.ask("go") == "Done."


@pytest.mark.parametrize(("setting", "value"), [("max_steps", 3), ("max_task_tokens", 4000)])
async def test_a_budget_is_reported_as_that(bot, setting, value):
    bot.model.script(use(todo()))
    bot.model.brain = use(shell("date +%N"))
    await bot.start(**{setting: value})
    answer = await bot.ask("go")
    assert answer.startswith("Not finished")
    assert f"ATHLETE_{setting.upper()}" in answer
    assert answer.endswith("Still open: Do the job")
    assert len(bot.model.requests) == 3


async def test_the_daily_budget_covers_everyone_and_outlasts_a_restart(bot):
    await bot.start(daily_tokens=1000)
    await bot.ping()
    await bot.restart()
    assert "ATHLETE_DAILY_TOKENS" in await bot.ask("go", OTHER)
    assert len(bot.model.requests) == 1
    assert "of 1,000" in await bot.ask("/runtime")


async def test_bad_calls_come_back_as_errors_with_a_code_and_a_hint(bot):
    calls = [("teleport", {}), ("read_file", '{"path": "a'), ("read_file", "[1]"), read("a", colour="red"), read("a\0")]
    await bot.start()
    results = await bot.try_calls(*calls)
    assert [result.split()[1] for result in results] == ["UNKNOWN_TOOL:", *["BAD_ARGUMENTS:"] * 3, "BAD_PATH:"]
    assert all("\nHint: " in result for result in results)


@pytest.mark.parametrize("protection", [{}, {"sandbox": "off", "approvals": "never"}], ids=["default", "bare"])
async def test_read_only_mode_holds_for_every_tool(bot, protection):
    (bot.project / "a.txt").write_text("a")
    await bot.start(mode="read-only", **protection)
    *refused, allowed = await bot.try_calls(
        write("b.txt", "b"),
        ("edit_file", {"path": "a.txt", "old_string": "a", "new_string": "b"}),
        shell("touch b.txt"),
        shell('python -c \'open("b.txt", "w")\'', check=True),
        shell("pytest"),
        shell("cat a.txt"),
    )
    assert all("READ_ONLY" in result for result in refused)
    assert allowed == "a\n[Exit code 0]"
    assert "write_file" not in bot.model.last.tools
    assert not (bot.project / "b.txt").exists()


async def test_a_passing_check_hides_neither_a_broken_file_nor_a_failed_check(bot):
    passes = shell("python -m py_compile a.py")
    await bot.start()
    receipt, _ = await finish(bot, write("a.py", ""), write("b.json", "{broken"), passes)
    assert receipt.endswith("passed · Not verified: b.json")
    fails = shell("test -s a.py", check=True)
    receipt, _ = await finish(bot, write("a.py", ""), fails, passes)
    assert receipt == "Changed: a.py\nChecked: python -m py_compile a.py passed · Check failed: test -s a.py"
    receipt, _ = await finish(bot, fails, write("a.py", "x = 1"), passes)
    assert receipt == "Changed: a.py\nChecked: python -m py_compile a.py passed"


async def test_removing_a_scratch_file_keeps_the_check(bot):
    await bot.start()
    work = [write("a.py", ""), write("t.py", "import a"), shell("python t.py", check=True), shell("rm t.py")]
    assert await finish(bot, *work) == ("Changed: a.py\nChecked: python t.py passed", 0)


async def test_tidying_files_that_are_not_code_does_not_nag(bot):
    (bot.project / "setup.exe").write_bytes(b"\0a")
    (bot.project / "notes").write_text("n")
    await bot.start()
    work = [shell("mkdir a; mv setup.exe a; mv notes a/n.txt"), write("c.vcf", "x"), write("q.tsv", '"Hi" she\t1\n')]
    receipt, pushbacks = await finish(bot, *work)
    assert ("Not verified" in receipt, pushbacks) == (False, 0)


async def test_what_is_sent_during_the_last_allowed_step_starts_the_next_turn(bot):
    bot.model.script(use(todo(), shell("touch on.txt; until [ -e go.txt ]; do sleep 0.02; done")))
    await bot.start(max_steps=1)
    bot.say("go")
    await until((bot.project / "on.txt").exists)
    bot.say("ping-b")
    await until(lambda: bot.log.count("message from") == 2)
    (bot.project / "go.txt").touch()
    await bot.shown("pong-b")
