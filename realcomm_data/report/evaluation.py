"""Saving an evaluation: its page, its figures for a paper, and its tables as text."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..arguments import require_choice
from ..benchmark.evaluate import Evaluation
from ..files import PathLike
from ..findings import UsageError
from ..tables import csv_text
from . import formats
from .evaluation_tables import Tables, summary
from .page import write_page

TEXT_FORMATS = ("text", "csv", "markdown", "latex")


def write_evaluation_page(evaluation: Evaluation, path: PathLike, digits: int = 2) -> None:
    """One offline page. Evaluate with `by="all"` to have every figure on it."""
    from .evaluation_figures import draw_figures

    context = {"tables": Tables(evaluation, digits), "figures": draw_figures(evaluation), "runs": _runs(evaluation)}
    write_page(path, "evaluation.html", evaluation=evaluation, summary=summary(evaluation), **context)


def save_evaluation_figures(evaluation: Evaluation, folder: PathLike, format: str = "pdf") -> list[Path]:
    """Each figure as a file in `folder`. Only figures that were saved there before are replaced."""
    from .evaluation_figures import draw_figures
    from .figures import check_figure_path, save_figure

    figures = {Path(folder, f"{name}.{format}"): figure for name, figure in draw_figures(evaluation).items()}
    for path in figures:
        check_figure_path(path)
    for path, figure in figures.items():
        save_figure(figure, path)
    return list(figures)


def format_evaluation(
    evaluation: Evaluation,
    format: str = "text",
    digits: int = 2,
    by: Collection[str] | None = None,
    table: str = "results",
) -> str:
    """The tables as text, markdown or latex, with the slicings in `by`; or, as csv, one `table` with every digit."""
    require_choice("format", format, TEXT_FORMATS)
    if not 0 <= digits <= 10:
        raise UsageError(f"digits is {digits}; use 0 to 10")
    if format == "csv":
        require_choice("table", table, evaluation.tables())
        return csv_text(evaluation.tables()[table])
    tables = list(Tables(evaluation, digits, by))
    # A table pasted into a paper must still say what it is of.
    first = formats.Table(tables[0].title, tables[0].cells, f"{tables[0].note} {summary(evaluation)}".strip())
    write = {"text": formats.text, "markdown": formats.markdown, "latex": formats.latex}[format]
    return "\n".join(map(write, [first, *tables[1:]]))


def _runs(evaluation: Evaluation) -> pd.DataFrame:
    def rows() -> Iterator[list[Any]]:
        for system, run in evaluation.runs.items():
            if not (given := run.get("input")):
                yield [system, "logistic regression", "trained", "a table of features"]
                continue
            window = (
                f"first {given['length']:,} samples, short clips: {given['pad']}" if given["length"] else "whole clips"
            )
            yield [system, run["model"]["name"], run["model"]["kind"], f"{given['sample_rate']:,} Hz, {window}"]

    return pd.DataFrame(rows(), columns=["system", "model", "kind", "input"])
