"""Commands that score detectors and evaluate their scores."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import realcomm_data as rc

from ..findings import UsageError, count
from .options import (
    Column,
    Folds,
    HigherIs,
    Html,
    Json,
    Overwrite,
    Release,
    Seed,
    chosen_fold,
    items,
)
from .output import command

app = typer.Typer()


@app.command()
def score(
    release: Release,
    detector: Annotated[
        str,
        Argument(
            metavar="DETECTOR",
            help="module:function, file.py:function, an .onnx file, a Hugging Face folder or hf:org/model, "
            "or a model from `realcomm train`.",
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The score file to write: .txt, .csv or .tsv.")],
    split: Annotated[
        list[str] | None, Option(metavar="NAME", help="The split; dev,test scores both.  [default: test]")
    ] = None,
    config: Annotated[Literal["all", "digital", "call"], Option(help="Which rows to score.")] = "all",
    folds: Folds = None,
    fold: Annotated[str | None, Option(metavar="NAME", help="Score this fold's test rows.")] = None,
    length: Annotated[
        str | None,
        Option(metavar="N|whole", help="Samples from each clip's start.  [default: the model's own, or 64600]"),
    ] = None,
    pad: Annotated[Literal["repeat", "zeros"], Option(help="How to fill a short clip.")] = "repeat",
    sample_rate: Annotated[int | None, Option(metavar="HZ", help="[default: the model's own, or 16000]")] = None,
    bonafide_class: Annotated[
        str | None, Option(metavar="NAME|N", help="Which of the model's classes is bona fide.")
    ] = None,
    batch_size: Annotated[int, Option(metavar="N", help="Clips in a batch.")] = 32,
    device: Annotated[str | None, Option(metavar="NAME", help="cpu, cuda:0 or mps.  [default: a GPU, if any]")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Run a detector over a release and write its scores.

    Higher scores mean bona fide. An interrupted run resumes when the command is repeated.
    """
    # What a detector prints must not get into the JSON.
    with command(as_json) as output, redirect_stdout(sys.stderr):
        from ..benchmark.record import record_path

        result = rc.score(
            release,
            detector,
            out,
            split=items(*split or ()),
            config=config,
            fold=chosen_fold(folds, fold),
            length=_length(length),
            pad=pad,
            sample_rate=sample_rate,
            bonafide_class=bonafide_class,
            batch_size=batch_size,
            device=device,
            overwrite=overwrite,
        )
        output.take(result, "resumed", "run")
        output.wrote(out, record_path(out))
        resumed = f", {result.resumed:,} of them in an earlier run" if result.resumed else ""
        output.say(f"Scored {count(len(result.scores), 'clip')} of {' and '.join(result.run['splits'])}{resumed}.")


@app.command()
def evaluate(
    key: Annotated[
        str,
        Argument(metavar="RELEASE|KEY_FILE", help="A release, an ASVspoof key, or a table of id and label."),
    ],
    scores: Annotated[
        list[str],
        Argument(metavar="SCORES...", help="Score files, each as FILE or NAME=FILE. The first is the baseline."),
    ],
    split: Annotated[str | None, Option(metavar="NAME", help="The split to report.  [default: test]")] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN,...", help="Slice by route, generator or any column; a+b crosses two; or all."),
    ] = None,
    higher_is: HigherIs = None,
    column: Column = None,
    dev: Annotated[list[Path] | None, Option(metavar="FILE", help="Dev scores, once for each system.")] = None,
    dev_key: Annotated[Path | None, Option(metavar="FILE", help="The dev trials, if the key lacks them.")] = None,
    threshold: Annotated[float | None, Option(metavar="SCORE", help="Decide here, not at dev's EER point.")] = None,
    fuse: Annotated[bool, Option("--fuse", help="Add the systems' fusion, fitted on dev.")] = False,
    folds: Folds = None,
    resamples: Annotated[int, Option(metavar="N", help="For the intervals; 0 gives none.")] = 1000,
    seed: Seed = 0,
    format: Annotated[Literal["text", "csv", "markdown", "latex"], Option(help="How to print the tables.")] = "text",
    table: Annotated[
        Literal["results", "changes", "gains", "decisions", "mcnemar", "fusion", "worst"],
        Option(metavar="NAME", help="For csv: results, changes, gains, decisions, mcnemar, fusion or worst."),
    ] = "results",
    digits: Annotated[int, Option(metavar="N", min=0, max=10, help="Decimals of a percentage.")] = 2,
    html: Html = None,
    figures: Annotated[Path | None, Option(metavar="DIR", help="Save the figures here.")] = None,
    figure_format: Annotated[Literal["pdf", "svg", "png"], Option(help="For --figures.")] = "pdf",
    as_json: Json = False,
) -> None:
    """Turn score files into EER tables, with intervals. No audio is read."""
    with command(as_json) as output:
        from ..benchmark.slices import resolve_by
        from ..report.page import check_page_path

        if table != "results" and format != "csv":
            raise UsageError("--table chooses what --format csv prints; add --format csv")
        if html:
            check_page_path(html)
        result = rc.evaluate(
            key,
            scores,
            split=split,
            by=[*(by or ()), *["all"] * bool(html or figures)],
            higher_is=higher_is or "bonafide",
            column=column,
            dev=dev or (),
            dev_key=dev_key,
            threshold=threshold,
            fuse=fuse,
            folds=folds,
            resamples=resamples,
            seed=seed,
        )
        output.take(result, *result.tables(), "simulated", "runs")
        if not as_json:
            asked = resolve_by(by or (), result.scored.trials)
            output.say(rc.format_evaluation(result, format, digits, asked, table).rstrip("\n"))
        if figures:
            output.wrote(*rc.save_evaluation_figures(result, figures, figure_format))
        if html:
            rc.write_evaluation_page(result, html, digits)
            output.wrote(html)


def _length(text: str | None) -> int | Literal["whole"] | None:
    if text is None or text == "whole":
        return "whole" if text else None
    if not (digits := text.replace(",", "").replace("_", "")).isdecimal():
        raise UsageError(f'length is "{text}"; use a number of samples, such as 64600, or whole')
    return int(digits)
