"""Commands that check a corpus and build it."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import realcomm_data as rc

from ..findings import count, errors
from .options import (
    Corpus,
    Html,
    Jobs,
    Json,
    Scheduler,
)
from .output import Output, command

app = typer.Typer()


@app.command()
def init(corpus: Corpus, as_json: Json = False) -> None:
    """Start a corpus: a commented recipe and empty tables."""
    with command(as_json) as output:
        output.wrote(*rc.init_corpus(corpus).files)
        if not output.written:
            output.say(f"{corpus} has its recipe and tables already.")
        output.say("Fill in the tables, or add audio with `realcomm ingest`. Then run `realcomm validate`.")


@app.command()
def validate(corpus: Corpus, as_json: Json = False) -> None:
    """Check the tables, and that their files exist."""
    with command(as_json) as output:
        result = rc.validate_corpus(corpus)
        output.take(result)
        output.fields |= {"sources": len(result.sources), "calls": len(result.calls)}
        _tally(output, len(result.sources), len(result.calls))


@app.command()
def split(
    corpus: Corpus,
    reassign: Annotated[bool, Option("--reassign", help="Start afresh, and say which sources move.")] = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Assign groups of sources to train, dev and test."""
    with command(as_json) as output:
        result = rc.split_corpus(corpus, reassign=reassign, jobs=jobs)
        output.take(result, "sources", "moved")
        sizes = result.sources.groupby(["split", "label"]).size().unstack(fill_value=0).rename_axis(columns=None)
        output.table(sizes.assign(groups=result.sources.groupby("split")["group_id"].nunique())[::-1].reset_index())
        if len(result.moved):
            output.table(result.moved, f"{count(len(result.moved), 'source')} moved:")
        output.say("Keep manifests/splits.csv with the corpus, like a lock file.")
        output.wrote(corpus / "manifests/splits.csv")


@app.command()
def audit(
    target: Annotated[
        Path,
        Argument(metavar="CORPUS|RELEASE|TABLE", help="A table has path and split columns."),
    ],
    against: Annotated[
        Path | None, Option(metavar="PATH", help="Training audio, as a folder or table, to compare with test.")
    ] = None,
    html: Html = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Listen for wrong pairs, leaks and shortcuts. Changes nothing."""
    with command(as_json) as output:
        if html:
            from ..report.page import check_page_path

            check_page_path(html)
        result = rc.run_audit(target, against=against, jobs=jobs, scheduler=scheduler)
        output.take(result, "pairs", "coverage", "shortcuts")
        _tally(output, len(result.rows) - len(result.pairs), len(result.pairs))
        if html:
            rc.write_audit(result, html)
            output.wrote(html)


@app.command()
def build(
    corpus: Corpus,
    out: Annotated[Path, Option(metavar="RELEASE", help="A new folder, or a release to update.")],
    skip_bad: Annotated[bool, Option("--skip-bad", help="Leave out rows with faults of their own.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Check a corpus and write it as a Parquet dataset."""
    with command(as_json) as output:
        result = rc.build_release(corpus, out, skip_bad=skip_bad, jobs=jobs, scheduler=scheduler)
        output.take(result, "counts", "left_out", "shards", "shards_written")
        output.table(result.counts)
        if result.left_out:
            output.say(f"Left out: {', '.join(f'{rows:,} ({reason})' for reason, rows in result.left_out.items())}.")
        output.say(f"Built {count(result.shards, 'shard')}, {result.shards_written:,} of them new.")
        output.wrote(out)


def _tally(output: Output, sources: int, calls: int) -> None:
    faults = len(errors(output.findings))
    doubts = count(len(output.findings) - faults, "warning")
    output.say(f"{count(sources, 'source')} and {count(calls, 'call')}: {count(faults, 'error')}, {doubts}.")
