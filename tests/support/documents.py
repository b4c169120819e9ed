"""Documents made by other libraries than those that read them."""

import io
from datetime import date, datetime

import docx
import openpyxl
import pptx
import xlwt
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas


def saved(save):
    save(output := io.BytesIO())
    return output.getvalue()


def picture(size=(40, 30), kind="PNG"):
    return saved(lambda file: Image.new("RGB", size, "red").save(file, kind))


def pdf(pages, **options):
    """Each page is its lines, or None for a scan."""
    canvas = Canvas(output := io.BytesIO(), **options)
    for lines in pages:
        if lines is None:
            canvas.drawImage(ImageReader(io.BytesIO(picture())), 0, 0, 500, 700)
        for number, line in enumerate(lines or []):
            canvas.drawString(50, 800 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return output.getvalue()


def word():
    document = docx.Document()
    document.add_heading("合同", 1)
    paragraph = document.add_paragraph("Pay ")
    paragraph.add_run("100 ").bold = True
    paragraph.add_run("euros by Friday.")
    document.add_paragraph("first", "List Number")
    document.add_paragraph("second", "List Number")
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Fee", "100 euros"
    document.sections[0].header.paragraphs[0].text = "Draft"
    return saved(document.save)


def workbook():
    book = openpyxl.Workbook()
    book.active.title = "销售"
    for row in (["day", "sum", "code"], [date(2026, 3, 1), 0.1 + 0.2, "007"], [datetime(2026, 3, 2, 9, 30), 5, "a,b"]):
        book.active.append(row)
    other = book.create_sheet("Other")
    other["C3"], other["D3"], other["C4"] = "offset", "=1+1", "#DIV/0!"
    book.create_sheet("Blank")
    return saved(book.save)


def old_workbook():
    book = xlwt.Workbook()
    sheet = book.add_sheet("旧")
    sheet.write(0, 0, date(2026, 3, 1), xlwt.easyxf(num_format_str="YYYY-MM-DD"))
    sheet.write(0, 1, 13800138000)
    return saved(book.save)


def slides(count=1):
    deck = pptx.Presentation()
    for _ in range(count):
        slide = deck.slides.add_slide(deck.slide_layouts[5])
        slide.shapes.title.text = "Plan"
        slide.shapes.add_table(1, 2, 0, 0, 900, 900).table.cell(0, 1).text = "Q3"
        slide.notes_slide.notes_text_frame.text = "Speak slowly"
    return saved(deck.save)
