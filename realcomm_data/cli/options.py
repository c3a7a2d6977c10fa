"""The arguments and options that several commands have, so that each is spelled and explained once."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..arguments import require_choice
from ..findings import UsageError

Corpus = Annotated[Path, Argument(metavar="CORPUS", help="The corpus folder.")]
Release = Annotated[str, Argument(metavar="RELEASE", help="A release folder, or a Hub repo as org/name[@revision].")]

Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Processes to use.  [default: one a core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Work on this Dask cluster.")]
Seed = Annotated[int, Option(metavar="N", help="Fixes every random draw.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write one offline page, with figures.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the scores of another run.")]
Folds = Annotated[Path | None, Option(metavar="FILE", help="The table that `realcomm folds` wrote.")]
HigherIs = Annotated[
    list[str] | None,
    Option(metavar="bonafide|spoof", help="What high scores mean: once, or for each system.  [default: bonafide]"),
]
Column = Annotated[
    list[str] | None, Option(metavar="NAME|N", help="The score column, where a file has several. Repeatable.")
]
Where = Annotated[
    list[str] | None, Option(metavar="COLUMN=VALUE,...", help="Use only such rows, as in denoising=off. Repeatable.")
]


def items(*texts: str) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",") if item.strip()]


def chosen_fold(folds: Path | None, fold: str | None) -> tuple[Path, str] | None:
    if (folds is None) != (fold is None):
        raise UsageError("--folds and --fold go together, as in --folds folds.csv --fold F5-TTS")
    return None if folds is None else (folds, str(fold))


def filters(where: list[str] | None) -> dict[str, Any]:
    from ..schema import columns

    wanted: dict[str, list[str | None]] = {}
    for condition in where or ():
        name, _, values = (part.strip() for part in condition.partition("="))
        require_choice("the column in --where", name, [key for key in columns("row") if key != "audio"])
        if not items(values):
            raise UsageError(f'--where is "{condition}"; write COLUMN=VALUE, such as denoising=off')
        # Bona fide rows have no generator, and training needs them beside any.
        wanted.setdefault(name, [None] if name == "generator" else []).extend(items(values))
    return wanted
