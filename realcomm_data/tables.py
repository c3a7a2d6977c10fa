"""Reading tables as people save them, and writing ones that spreadsheets will not execute."""

import csv
import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from .files import write_file
from .findings import DataError, Finding, some

SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl")
MAX_BYTES = 256 * 2**20
MAX_ROWS = 2_000_000
MAX_COLUMNS = 256
MAX_LINE_BYTES = 2**20
HEADER_WITHIN = 20
FORMULA = r"[=+\-@\t\r]"

Rows = Iterator[tuple[int, list[str]]]


def read_text(path: Path, name: str | None = None, limit: int = MAX_BYTES) -> str:
    """The text of a file in UTF-8, UTF-16, GB18030 or Windows-1252."""
    name = name or str(path)
    _check_size(path, name, limit)
    data = path.read_bytes()
    line_ends = data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n") - data.count(b"\r\0\n")  # also in UTF-16
    if line_ends > MAX_ROWS:
        raise _too_many_rows(name)
    stretches = range(0, len(data) - MAX_LINE_BYTES, MAX_LINE_BYTES)
    if any(all(data.find(end, at, at + MAX_LINE_BYTES) < 0 for end in b"\n\r") for at in stretches):
        message = f"{name} has a line of over {MAX_LINE_BYTES // 2**20} MB; write one row on each line"
        raise DataError([Finding("too-large", message, table=name)])
    encodings = ["utf_8", "utf_16", "gb18030", "cp1252"]
    readings = charset_normalizer.from_bytes(data, cp_isolation=encodings, threshold=10)
    text = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if text is None or "\0" in str(text):
        raise DataError([Finding("table-unreadable", f"{name} is not a text file; save it as UTF-8", table=name)])
    return str(text)


def column_name(header: str) -> str:
    return re.sub(r"[\s-]+", "_", header.strip().casefold())


def read_table(path: Path, known: Collection[str], name: str | None = None) -> tuple[pd.DataFrame, list[Finding]]:
    """Every cell as stripped text, indexed by its row in a spreadsheet, and the rows that could not be read.

    The header is the early row with most of the `known` column names; what is above it is a title.
    """
    name = name or str(path)
    findings: list[Finding] = []

    def fault(row: int, problem: str) -> None:
        findings.append(Finding("schema", f"{name}, row {row}: {problem}", table=name, row=row))

    def refuse(problem: str) -> DataError:
        return DataError([Finding("table-unreadable", f"{name}: {problem}", table=name)])

    def names_known(cells: list[str]) -> int:
        return sum(column_name(cell) in known for cell in cells[:MAX_COLUMNS])

    broken: list[tuple[int, str]] = []
    rows: Rows
    if path.suffix.lower() == ".xlsx":
        sheets = [sheet for sheet in _sheets(path, name) if max(map(names_known, sheet[:HEADER_WITHIN]), default=0) > 1]
        if len(sheets) > 1:
            raise refuse(f"{len(sheets)} sheets look like this table; save each as a file of its own")
        rows = enumerate(sheets[0] if sheets else [], 1)
    elif path.suffix.lower() == ".jsonl":
        rows = _json_rows(read_text(path, name), broken)
    else:
        text = read_text(path, name)

        def fit(delimiter: str) -> int:
            head = islice(_delimited(text[:65_536], delimiter, []), HEADER_WITHIN)
            return max((names_known(cells) for _, cells in head), default=0)

        rows = _delimited(text, max(",;\t|", key=fit), broken)

    head = list(islice(rows, HEADER_WITHIN))
    header_row, titles = max(head, key=lambda row: names_known(row[1]), default=(0, []))
    if not names_known(titles):
        raise refuse(f"no header row found; the first row must name the columns, such as {some(known, 4)}")
    if len(titles) > MAX_COLUMNS and any(titles[MAX_COLUMNS:]):
        raise refuse(f"more than {MAX_COLUMNS} columns; remove those that are not needed")
    header = [column_name(title) for title in titles[:MAX_COLUMNS]]
    if repeated := sorted({column for column in header if column and header.count(column) > 1}):
        raise refuse(f"the column {some(repeated)} stands twice in row {header_row}; keep one")

    kept: dict[int, list[str]] = {}
    for source in (head, rows):
        for number, cells in source:
            if number <= header_row or cells == titles or not any(cells):
                continue
            if any(cells[len(header) :]):
                fault(number, f"{len(cells)} cells under {len(header)} columns; quote text that holds the separator")
            else:
                kept[number] = cells[: len(header)] + [""] * (len(header) - len(cells))
    for number, problem in broken:
        if number > header_row:
            fault(number, problem)
    table = pd.DataFrame(list(kept.values()), index=list(kept), columns=header, dtype=object)
    return table.loc[:, [bool(column) for column in header]], findings


def unguarded(cells: Iterable[str]) -> list[str]:
    """Undo the apostrophe that `csv_text` puts before a formula."""
    return [cell[1:] if cell[:1] == "'" and re.match(f"'+{FORMULA}", cell) else cell for cell in cells]


def csv_text(table: pd.DataFrame) -> str:
    """CSV in which text that a spreadsheet would run as a formula starts with an apostrophe."""

    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(f"'*{FORMULA}", cell) else cell

    text_columns = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{column: table[column].astype(object).map(guarded) for column in text_columns})
    return safe.rename(columns=guarded).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_file(path, csv_text(table))


def _check_size(path: Path, name: str, limit: int, unpacked: int = 0) -> None:
    if not path.is_file():
        raise DataError([Finding("table-unreadable", f"{name} is not a file; check the path", table=name)])
    if (size := max(path.stat().st_size, unpacked)) > limit:
        message = f"{name} has {size / 2**20:,.0f} MB, over the limit of {limit / 2**20:,.0f} MB; make it smaller"
        raise DataError([Finding("too-large", message, table=name)])


def _too_many_rows(name: str) -> DataError:
    message = f"{name} has more than {MAX_ROWS:,} rows; divide it among several files"
    return DataError([Finding("too-large", message, table=name)])


def _delimited(text: str, delimiter: str, broken: list[tuple[int, str]]) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    for number in range(1, len(text) + 1):
        try:
            yield number, unguarded(map(str.strip, next(reader)))
        except StopIteration:
            return
        except csv.Error as error:
            broken.append((number, f'{error}; close the quotation mark, and double one inside text ("")'))


def _sheets(path: Path, name: str) -> list[list[list[str]]]:
    """Read as a stream, since one stray cell can make a sheet millions of empty cells large."""
    import openpyxl

    _check_size(path, name, MAX_BYTES)
    sheets = []
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            _check_size(path, name, MAX_BYTES, sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()
                rows = islice(sheet.iter_rows(values_only=True), MAX_ROWS + 1)
                sheets.append([[_cell_text(cell) for cell in row[: MAX_COLUMNS + 1]] for row in rows])
                if len(sheets[-1]) > MAX_ROWS:
                    raise _too_many_rows(name)
    except DataError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError) as error:
        message = f"{name} is not an Excel workbook ({error}); save it again as .xlsx or .csv"
        raise DataError([Finding("table-unreadable", message, table=name)]) from error
    return sheets


def _json_rows(text: str, broken: list[tuple[int, str]]) -> Rows:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        try:
            record = json.loads(line) if line.strip() else {}
            records[number] = {column_name(key): _cell_text(value) for key, value in record.items()}
        except (ValueError, AttributeError, RecursionError):
            broken.append((number, "not a JSON object; write one object on each line"))
    header = list(dict.fromkeys(key for record in records.values() for key in record))
    yield 0, header
    for number, record in records.items():
        yield number, [record.get(key, "") for key in header]


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell).strip()
