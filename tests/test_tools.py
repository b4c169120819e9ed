"""The core tools, as the model meets them."""

import os
import re

import psutil
import pytest

from tests.support.model_server import read, shell, write
from tests.support.waiting import until

TABLE = "姓名,城市,备注\r\n张三,北京,今天已经付款\r\n李四,上海,下个月再联系\r\n"


def edit(path, old, new, **more):
    return "edit_file", {"path": path, "old_string": old, "new_string": new, **more}


def search(pattern, **more):
    return "search_files", {"pattern": pattern, **more}


async def test_text_reads_the_same_however_it_was_saved_and_an_edit_keeps_its_form(bot):
    encodings = ["utf-8", "utf-8-sig", "utf-16", "gbk"]
    for encoding in encodings:
        (bot.project / f"{encoding}.csv").write_bytes(TABLE.encode(encoding))
    await bot.start()
    *certain, guessed = await bot.try_calls(*(read(f"{name}.csv") for name in encodings))
    assert set(certain) == {text := TABLE.replace("\r", "").strip()}
    assert guessed.startswith(f"{text}\n[Not valid UTF-8, so read as gb18030.")
    (bot.project / "damaged.log").write_bytes("请联系\n".encode() * 20 + b"\xff")
    found, plain = await bot.try_calls(search("联系$"), search("absent"))
    assert found.count(":3: 李四") == 4 and "damaged.log" in found and "gbk.csv as gb18030" in found
    assert plain == "[No matches.]"
    await bot.try_calls(*(edit(f"{name}.csv", "付款\n李四", "付款\n王五,广州,\n李四") for name in encodings))
    for encoding in encodings:
        expected = TABLE.replace("李四", "王五,广州,\r\n李四").encode(encoding)
        assert (bot.project / f"{encoding}.csv").read_bytes() == expected


async def test_an_edit_must_be_unambiguous_and_keeps_permissions(bot):
    script = bot.project / "run.sh"
    script.write_text("a a")
    script.chmod(0o755)
    await bot.start()
    results = await bot.try_calls(
        edit("run.sh", "b", "c"), edit("run.sh", "a", "c"), edit("run.sh", "a", "c", replace_all=True)
    )
    assert [result.split()[1] for result in results] == ["NO_MATCH:", "MANY_MATCHES:", "2"]
    assert script.read_text() == "c c"
    assert os.access(script, os.X_OK)


async def test_a_long_file_comes_in_parts_that_add_up(bot):
    lines = [f"line {number} " + "x" * 50 for number in range(1, 401)]
    (bot.project / "long.txt").write_text("\n".join(lines))
    await bot.start()
    [first] = await bot.try_calls(read("long.txt"))
    second, some = await bot.try_calls(
        read("long.txt", start_line=int(re.search(r"start_line=(\d+)", first)[1])),
        read("long.txt", start_line=2, end_line=3),
    )
    assert first.splitlines()[:-1] + second.splitlines()[:-1] == lines
    assert some.splitlines()[:-1] == lines[1:3]


async def test_what_cannot_be_read_as_text_is_refused_at_once(bot):
    (bot.project / "a.bin").write_bytes(b"\0\1\2")
    os.mkfifo(bot.project / "pipe")
    with open(bot.project / "huge.log", "wb") as huge:
        huge.truncate(50 * 2**30)
    await bot.start()
    results = await bot.try_calls(read("a.bin"), read("pipe"), read("huge.log"), search("x"))
    assert [result.split()[1] for result in results[:3]] == ["NOT_TEXT:", "NOT_A_FILE:", "FILE_TOO_LARGE:"]
    assert "Not searched" in results[3]


async def test_listing_and_searching_leave_out_what_belongs_to_tools(bot):
    for path in ("src/a.py", "src/b.js", "node_modules/c.js", "env/pyvenv.cfg", "env/d.py"):
        (bot.project / path).parent.mkdir(exist_ok=True)
        (bot.project / path).write_text("one\nNeedle\n")
    await bot.start()
    assert await bot.try_calls(("list_files", {}), search("(?i)needle"), search("Needle", glob="**/*.{py,rb}")) == [
        "env/\nsrc/\nsrc/a.py (11)\nsrc/b.js (11)",
        "src/a.py:2: Needle\nsrc/b.js:2: Needle",
        "src/a.py:2: Needle",
    ]


async def test_a_runaway_search_meets_its_limit(bot):
    (bot.project / "a.txt").write_text("a" * 60 + "!\n" + "b\n" * 1000)
    await bot.start()
    (bot.project / "z.txt").write_text("aa\n")
    slow, many, bad, huge = await bot.try_calls(
        search(r"^(a|aa)+\1$"), search("b"), search("("), search("((a{200}){200}){200}")
    )
    assert slow == "z.txt:1: aa\n[Not searched: a.txt (the pattern is too slow there) (1 in all).]"
    assert "BAD_PATTERN" in huge
    assert len(many.splitlines()) == 101
    assert "BAD_PATTERN" in bad


async def test_large_results_go_to_a_file_with_a_preview_and_their_sum_is_capped(bot):
    await bot.start()
    [large] = await bot.try_calls(shell("seq 100000"))
    assert len(large) < 9000
    assert large.startswith("1\n2\n")
    assert large.endswith("100000\n[Exit code 0]")
    path = re.search(r"are in (\S+)", large)[1]
    assert (await bot.try_calls(read(path, start_line=50000, end_line=50000)))[0].startswith("50000\n")
    assert sum(map(len, await bot.try_calls(*(shell(f"seq {n} 3000") for n in range(8))))) < 55_000


async def test_endless_output_is_cut_off_in_bounded_memory(bot):
    await bot.start()
    flood, after = await bot.try_calls(shell("yes"), shell("yes > /dev/stderr & echo started"))
    assert "OUTPUT_LIMIT" in flood
    assert "[Exit code" in after or "OUTPUT_LIMIT" in after
    assert psutil.Process(bot.process.pid).memory_info().rss < 150 * 2**20


async def test_a_timeout_kills_the_command_and_its_children(bot, marker):
    await bot.start()
    timed_out, left = await bot.try_calls(
        shell(f"echo so far; sleep {marker} & trap '' TERM; sleep {marker}", timeout_seconds=0.3),
        shell(f"grep -la '{marker[:-1]}[{marker[-1]}]' /proc/[0-9]*/cmdline"),
    )
    assert timed_out.startswith("so far\n[Error TIMEOUT")
    assert "cmdline\n" not in left


@pytest.mark.parametrize("protection", [{}, {"sandbox": "off", "approvals": "never"}], ids=["default", "bare"])
async def test_a_background_process_lives_until_the_turn_ends(bot, marker, protection):
    server = f"mkfifo $TMPDIR/in $TMPDIR/out; (read x < $TMPDIR/in; echo got $x > $TMPDIR/out; sleep {marker}) &"
    await bot.start(**protection)
    assert await bot.try_calls(shell(server), shell("echo hi > $TMPDIR/in; cat $TMPDIR/out")) == [
        "[Exit code 0]",
        "got hi\n[Exit code 0]",
    ]
    assert not bot.running(marker)
    assert await bot.try_calls(shell("ls $TMPDIR | grep -x in")) == ["in\n[Exit code 0]"]
    await bot.ask("/new")
    assert await bot.try_calls(shell("ls $TMPDIR | grep -x in")) == ["[Exit code 1]"]


async def test_a_command_gets_no_input_and_its_odd_output_is_survived(bot):
    await bot.start()
    assert await bot.try_calls(shell("cat; printf 'a\\xff' >&2; exit 3"), write("d/e/f.txt", "x")) == [
        "a\ufffd\n[Exit code 3]",
        "Wrote 1 bytes to d/e/f.txt.",
    ]


async def test_a_command_that_kills_its_keeper_leaves_nothing_and_the_next_one_runs(bot, marker):
    await bot.start(sandbox="off", approvals="never")
    _, died, after = await bot.try_calls(shell(f"sleep {marker} &"), shell("kill -9 $PPID"), shell("echo alive"))
    assert "SHELL_DIED" in died
    assert after == "alive\n[Exit code 0]"
    await until(lambda: not bot.running(marker))
