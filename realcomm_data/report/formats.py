"""Tables of text as Markdown and LaTeX, in which users' text stays text."""

import re
import textwrap
from dataclasses import dataclass

import pandas as pd
from rich.cells import cell_len

from .page import numeric_columns

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}"}
LATEX |= {character: f"\\{character}" for character in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    title: str
    cells: pd.DataFrame  # text, ready to be read
    note: str = ""

    def lines(self) -> list[list[str]]:
        return [[" ".join(str(cell).split()) for cell in row] for row in [self.cells.columns, *self.cells.to_numpy()]]


def text(table: Table) -> str:
    lines, numeric = table.lines(), numeric_columns(table.cells)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])

    def padded(cell: str, width: int, right: bool) -> str:
        room = " " * (width - cell_len(cell))
        return room + cell if right else cell + room

    grid = ["  ".join(map(padded, line, widths, numeric)).rstrip() for line in lines]
    return "\n".join([table.title, *grid, *textwrap.wrap(table.note, 110), ""])


def markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        text = text.replace("&", "&amp;").replace("<", "&lt;")
        return re.sub(r"([\\`*|~$]|\](?=[(\[:])|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text)

    head, *body = [[escaped(cell) for cell in line] for line in table.lines()]
    rule = ["---:" if numeric else "---" for numeric in numeric_columns(table.cells)]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in (head, rule, *body))
    return "\n\n".join(filter(None, [f"### {escaped(table.title)}", grid, escaped(table.note)])) + "\n"


def latex(table: Table) -> str:
    """Needs the booktabs package."""

    def escaped(text: str) -> str:
        text = re.sub(r"(?<![^\s\[])-(?=\d)", "\0", text).replace("->", "\1")
        text = text.translate(str.maketrans(LATEX | {"\0": "$-$", "\1": r"$\rightarrow$"}))
        # At the start of a row, these would be read as an argument of the line break before it.
        return "{}" + text if text.startswith(("[", "*")) else text

    head, *body = [f"    {' & '.join(map(escaped, line))} \\\\" for line in table.lines()]
    alignment = "".join("r" if numeric else "l" for numeric in numeric_columns(table.cells))
    caption = escaped(f"{table.title}. {table.note}".strip())
    opening = [r"\begin{table}", r"  \centering", rf"  \caption{{{caption}}}", rf"  \begin{{tabular}}{{{alignment}}}"]
    grid = [r"    \toprule", head, r"    \midrule", *body, r"    \bottomrule"]
    return "\n".join([*opening, *grid, r"  \end{tabular}", r"\end{table}", ""])
