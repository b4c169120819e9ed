"""Each tool on a small and a large input, from the model's call to its next request."""

import time

import docx
import xlsxwriter

from benchmarks.measure import peak, report, run
from tests.support import documents
from tests.support.model_server import read, shell, todo, use
from tests.support.waiting import until


async def timed(bot, name, call):
    bot.model.requests.clear()
    seen = len(bot.showing("Over."))
    bot.model.script(use(todo(), call, todo("completed")), "Over.")
    with peak(bot) as highest:
        bot.say("/new go")
        await until(lambda: len(bot.showing("Over.")) > seen, patience=200)
    first, second = bot.model.requests[:2]
    assert not second.results[1].startswith("Error"), second.results[1]
    report(name, 1000 * (second.at - first.at), f"ms, peak {highest[0]:.0f} MB" if highest[0] else "ms")


def sheet(path, rows):
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        page, day = book.add_worksheet(), book.add_format({"num_format": "yyyy-mm-dd"})
        for row in range(rows):
            page.write(row, 0, 45000 + row % 900, day)
            page.write_row(row, 1, [f"customer {row % 5000}", "北京", row, row * 0.37, f"note {row}", True, 3])


def word(path, paragraphs):
    document = docx.Document()
    last = document.add_paragraph()
    for number in range(paragraphs):
        last.insert_paragraph_before(f"Paragraph {number}. " + "Some words here. " * 12)
    document.save(path)


async def readers(bot):
    folder, page = bot.project, [f"line {number} " + "word " * 14 for number in range(50)]
    line = "2027-01-01 12:00:00 INFO 用户 request served in 12 ms from the cache, path=/a/b/c\n"
    makers = {
        "pdf": (2, 500, "pages", lambda path, size: path.write_bytes(documents.pdf([page] * size))),
        "xlsx": (100, 200_000, "rows", sheet),
        "docx": (20, 10_000, "paragraphs", word),
        "pptx": (3, 300, "slides", lambda path, size: path.write_bytes(documents.slides(size))),
        "jpg": (
            1,
            48,
            "megapixels",
            lambda path, size: path.write_bytes(documents.picture((int(size**0.5 * 1000),) * 2, "JPEG")),
        ),
        "log": (
            1,
            200,
            "MB",
            lambda path, size: path.write_bytes(line.encode() * (size * 2**20 // len(line.encode()))),
        ),
    }
    await bot.start(progress="off")
    for suffix, (small, large, unit, make) in makers.items():
        for size in (small, large):
            make(folder / f"{size}.{suffix}", size)
            await timed(bot, f"read_file, {suffix}, {size:,} {unit}", read(f"{size}.{suffix}"))
    await timed(bot, "read_file, a later part of that sheet", read("200000.xlsx", start_line=150_000))
    await timed(bot, "search_files in that log", ("search_files", {"pattern": "needle", "path": "200.log"}))
    await timed(
        bot,
        "write_docx, 200 sections",
        ("write_docx", {"path": "a.docx", "markdown": "# T\n\n**a** b\n\n- c\n\n" * 200}),
    )
    edit = {"path": "10000.docx", "old_string": "Paragraph 9999.", "new_string": "Last."}
    await timed(bot, "edit_docx, 10,000 paragraphs", ("edit_docx", edit))


async def project(bot):
    await bot.start(progress="off")
    made = 0
    for files in (1000, 10_000, 100_000):
        for number in range(made, made := files):
            (folder := bot.project / f"{number // 2000}" / f"{number // 20}").mkdir(parents=True, exist_ok=True)
            (folder / f"{number}.py").write_text(f"def function_{number}(value):\n    return value + 1\n" * 20)
        await timed(bot, f"search_files, {files:,} files", ("search_files", {"pattern": "function_x"}))
        await timed(bot, f"a command that writes, {files:,} files", shell(f"echo {files} > out.txt"))
        await timed(bot, f"a command that reads, {files:,} files", shell("cat out.txt"))
    bot.model.script(use(("search_files", {"pattern": "function_x"})))
    bot.say("go")
    await until(lambda: bot.log.count("tool search_files") == 4)
    began = time.perf_counter()
    await bot.ask("/stop")
    report("/stop during that search", 1000 * (time.perf_counter() - began), "ms")


if __name__ == "__main__":
    run(readers, project)
