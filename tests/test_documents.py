import io
import threading
import zipfile

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from PIL import Image

from athlete.text import decode
from athlete.tools import text_files
from athlete.tools.documents import pictures, word, word_edit
from athlete.tools.errors import ToolError
from tests.support import documents
from tests.support.model_server import read, use
from tests.support.stage import OTHER, OWNER
from tests.support.waiting import until


def put(bot, **files):
    for name, content in files.items():
        (bot.project / name.replace("_", ".")).write_bytes(content)
    return [read(name.replace("_", ".")) for name in files]


async def test_office_files_are_read_whatever_their_name(bot):
    calls = put(
        bot,
        a_docx=documents.word(),
        b_xlsx=documents.workbook(),
        c_xls=documents.old_workbook(),
        d_bin=documents.slides(),
        e_xls="名称\t数量\r\n北京的苹果和上海的香蕉\t3\r\n".encode("gbk"),
    )
    await bot.start()
    assert await bot.try_calls(*calls) == [
        "# 合同\nPay 100 euros by Friday.\n1. first\n2. second\n| Fee | 100 euros |\n[Header]\nDraft",
        "[Sheets: 销售, Other, Blank]\n"
        "[Some formulas were saved without their results, so those cells are empty here.]\n"
        '[Sheet 销售: A1:C3, as CSV]\nday,sum,code\n2026-03-01,0.3,007\n2026-03-02 09:30:00,5,"a,b"\n'
        "[Sheet Other: C3:C4, as CSV]\noffset\n#DIV/0!\n[Sheet Blank: empty]",
        "[Sheets: 旧]\n[Sheet 旧: A1:B1, as CSV]\n2026-03-01,13800138000",
        "[Slide 1 of 1]\nPlan\n|  | Q3 |\n[Notes] Speak slowly",
        "名称\t数量\n北京的苹果和上海的香蕉\t3\n"
        "[Not valid UTF-8, so read as gb18030. If it is garbled, convert a copy with iconv.]",
    ]


async def test_a_long_pdf_comes_in_parts_and_scans_and_images_are_shown(bot):
    pages = [[f"page {page} line {line} " + "word " * 10 for line in range(50)] for page in range(1, 21)]
    long, scan, photo = put(
        bot, a_pdf=documents.pdf(pages), b_pdf=documents.pdf([None] * 7), c_tiff=documents.picture((5000, 50), "TIFF")
    )
    await bot.start()
    search = "search_files", {"path": "a.pdf", "pattern": "page 20 line 49"}
    first, last, found, scanned, image = await bot.try_calls(long, read("a.pdf", start_line=1020), search, scan, photo)
    assert first.startswith("[Page 1 of 20]\npage 1 line 0") and "of 1020. Continue with start_line=" in first
    assert last.startswith("page 20 line 49") and ":1020: page 20 line 49" in found
    assert "[Page 5: a picture" in scanned and "start_line=6" in scanned
    assert "5000×50" in image
    assert [url.partition(";")[0] for url in bot.model.last.images] == ["data:image/jpeg"] * 5 + ["data:image/png"]


async def test_a_bad_document_gets_a_clear_error(bot):
    with zipfile.ZipFile(bomb := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "x")
        archive.infolist()[0].file_size = 2**30 + 1
    calls = put(
        bot,
        a_pdf=documents.pdf([["secret"]], encrypt="password"),
        b_pdf=b"%PDF-1.4 and no more",
        c_xlsx=documents.workbook()[:-200],
        d_docx=b"\xd0\xcf\x11\xe0" + "EncryptedPackage\0".encode("utf-16-le"),
        e_docx=bomb.getvalue(),
        f_png=documents.picture()[:20],
    )
    await bot.start()
    causes = ["encrypted", "damaged", "cut short", "encrypted", "limit of 1 GB", "damaged"]
    for result, cause in zip(await bot.try_calls(*calls), causes, strict=True):
        assert result.startswith("Error BAD_DOCUMENT") and cause in result


async def test_parsing_stalls_neither_other_chats_nor_stop(bot):
    with zipfile.ZipFile(bot.project / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", "<d>" + "<p><t>x</t></p>" * 3_000_000 + "</d>")
    bot.model.script(use(read("a.docx")))
    await bot.start()
    bot.say("read it")
    [child] = await until(lambda: [p for p in bot.running("athlete.child") if p.ppid() == bot.process.pid])
    await bot.ping(OTHER)
    assert await bot.ask("/stop", OWNER) == "Stopped."
    assert not child.is_running()


async def test_docx_and_xlsx_are_written_edited_and_undone(bot):
    put(bot, old_docx=(original := documents.word()))
    markdown = (
        "# Title\n\n**Bold** List<T> [site](https://example.com)\n\n3. three\n   - inner\n\n| a | b |\n|-|-|\n| 1 | 2 |"
    )
    edit = {"path": "old.docx", "old_string": "100 euros", "new_string": "<200> $"}
    rows = [["=1+1", "007", "http://a.b"], [1.5, True, 10**17 + 1]]
    await bot.start()
    results = await bot.try_calls(
        ("write_docx", {"path": "new.docx", "markdown": markdown}),
        ("edit_docx", edit),
        ("edit_docx", edit | {"replace_all": True}),
        ("write_xlsx", {"path": "new.xlsx", "sheets": [{"name": "表", "rows": rows}]}),
        read("new.docx"),
    )
    assert "occurs 2 times" in results[1]
    assert results[4] == "# Title\nBold List<T> site (https://example.com)\n3. three\n- inner\n| a | b |\n| 1 | 2 |"
    runs = docx.Document(bot.project / "old.docx").paragraphs[1].runs
    assert [(run.text, run.bold) for run in runs] == [("Pay ", None), ("<200> $", True), (" by Friday.", None)]
    sheet = openpyxl.load_workbook(bot.project / "new.xlsx")["表"]
    assert list(sheet.values) == [tuple(rows[0]), (1.5, True, str(10**17 + 1))] and sheet["A1"].data_type == "s"
    assert "Read back: new.docx, new.xlsx, old.docx" in bot.texts()[-1]
    await bot.ask("/undo")
    assert (bot.project / "old.docx").read_bytes() == original


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_of_many_blocks_loses_no_line(tmp_path, encoding, line_end):
    lines = [f"{number} ਊĀ 中文" for number in range(250_000)]
    (tmp_path / "log").write_bytes(line_end.join(lines).encode(encoding))
    with open(tmp_path / "log", "rb") as file:
        blocks = [text for text, _ in text_files.blocks("log", file, threading.Event())]
    assert len(blocks) > 1 and "".join(blocks) == "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("tea,£3.50\n" * 40, "cp1252"),
        ("name;sum\nMüller;5 €\nBob;3 €\n", "cp1252"),
        ("姓名,城市\n" + "a,b,1\n" * 50_000 + "买买提·艾力,乌鲁木齐\n", "gbk"),
        ("имя,город\nИван,Москва\n", "cp1251"),
        ("名前,住所\n田中,東京都です\n", "cp932"),
        ("a,b,1\n" * 50_000 + "张·伟,北京\n", "gbk"),
    ],
    ids=range(6),
)
def test_code_pages_as_windows_saves_them(text, encoding):
    assert decode(text.encode(encoding))[0] == text


def test_an_edit_does_not_garble_a_damaged_file_further():
    file = text_files.TextFile.parse("a.txt", "Größe café\n".encode() * 20 + b"\xff")
    with pytest.raises(ToolError, match="damaged bytes"):
        file.saved_as(file.text + "schön")


def test_formats_that_change_the_sense_are_marked_and_an_edit_keeps_the_rest():
    document = docx.Document()
    paragraph = document.add_paragraph()
    for text, style in (
        ("Total: ", "bold"),
        ("10", "italic"),
        ("6", "superscript"),
        ("100", "strike"),
        ("x", "hidden"),
    ):
        setattr(paragraph.add_run(text).font, style, True)
    paragraph._p.append(parse_xml(f'<w:r {docx.oxml.ns.nsdecls("w")}><w:sym w:font="Symbol" w:char="F06D"/></w:r>'))
    for text in ("one", "", "three"):
        document.add_paragraph(text, "List Number")
    data = documents.saved(document.save)
    assert list(word.lines(data)) == ["Total: 10^(6)~~100~~[hidden: x]μ", "1. one", "3. three"]
    runs = docx.Document(io.BytesIO(word_edit.replaced(data, "Total: 10", "Total: 20", False)[0])).paragraphs[0].runs
    assert [(run.text, run.bold) for run in runs[:2]] == [("Total: ", True), ("20", None)]


def test_a_long_screenshot_is_cut_up_and_deep_greys_survive(tmp_path):
    _, paths = pictures.fit(documents.picture((500, 7000)), tmp_path / "a")
    assert len(paths) == 8 and {Image.open(path).width for path in paths} == {500}
    grey = documents.saved(lambda file: Image.new("I;16", (4, 4), 128 * 256).save(file, "PNG"))
    assert Image.open(pictures.fit(grey, tmp_path / "b")[1][0]).getpixel((0, 0)) == (128, 128, 128)
