"""Reads every sheet of a workbook as CSV, and writes a workbook from rows."""

from __future__ import annotations

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any

from athlete.errors import Refused

MAX_CELLS = 30_000_000
MAX_CELL_CHARS = 32_767
_UNCALCULATED = re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")


def lines(data: bytes) -> Iterator[str]:
    from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise Refused("it is encrypted, and needs its password removed") from None
    yield f"[Sheets: {', '.join(workbook.sheet_names)}]"
    if _has_uncalculated(data):
        yield "[Some formulas were saved without their results, so those cells are empty here.]"
    for about in workbook.sheets_metadata:
        sheet = workbook.get_sheet_by_name(about.name)
        hidden = "" if about.visible == SheetVisibleEnum.Visible else ", hidden"
        if not sheet.start or not sheet.end:
            yield f"[Sheet {about.name}{hidden}: empty]"
            continue
        if sheet.height * sheet.width > MAX_CELLS:
            raise Refused(f"its sheet {about.name} is over the limit of {MAX_CELLS:,} cells")
        first, last = (f"{_column(column)}{row + 1}" for row, column in (sheet.start, sheet.end))
        yield f"[Sheet {about.name}{hidden}: {first}:{last}, as CSV]"
        rows: Iterator[Any] = itertools.islice(sheet.iter_rows(preserve_errors=True), sheet.start[0], None)
        while batch := list(itertools.islice(rows, 2000)):
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(
                [cell if type(cell) is str else _shown(cell) for cell in row] for row in batch
            )
            yield text.getvalue().removesuffix("\n")


def _shown(cell: Any) -> str:
    if type(cell) is float:
        return f"{cell:.15g}"  # as spreadsheets show it, without binary noise
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, datetime):
        return str(cell.date() if cell.time() == time() else cell)
    return str(cell).upper() if isinstance(cell, bool) else str(getattr(cell, "value", cell))


def _column(index: int) -> str:
    return (_column(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def _has_uncalculated(data: bytes) -> bool:
    """Looks at the start of each sheet, which is enough to tell how the file was made."""
    if not data.startswith(b"PK"):
        return False
    archive = zipfile.ZipFile(io.BytesIO(data))
    sheets = (name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name))
    return any(_UNCALCULATED.search(archive.open(name).read(2**22)) for name in sheets)


def written(sheets: list[tuple[str, list[list[Any]]]]) -> bytes:
    import xlsxwriter

    output = io.BytesIO()
    workbook = xlsxwriter.Workbook(output, {"in_memory": True, "nan_inf_to_errors": True})
    heading, whole = workbook.add_format({"bold": True}), workbook.add_format({"num_format": "0"})
    for name, rows in sheets:
        try:
            sheet = workbook.add_worksheet(name)
        except xlsxwriter.exceptions.XlsxWriterException as error:
            raise Refused(str(error).rstrip(".")) from None
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if isinstance(cell, int) and abs(cell) >= 10**15:  # a spreadsheet keeps 15 digits
                    cell = str(cell)
                if isinstance(cell, str):  # never a formula or a link
                    failed = sheet.write_string(row, column, cell, heading if row == 0 else None)
                else:
                    failed = sheet.write(row, column, cell, whole if type(cell) is int else None)
                if failed:
                    raise Refused(f"row {row + 1} of {name} is over {MAX_CELL_CHARS:,} characters a cell, or too wide")
        sheet.autofit(400)
    workbook.close()
    return output.getvalue()
