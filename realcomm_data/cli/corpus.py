"""Commands that check a corpus and build it."""

from pathlib import Path
from typing import Annotated

import typer

import realcomm_data as rc

from ..findings import count, errors, some
from .output import Jobs, Json, Output, Scheduler, command

app = typer.Typer()
CorpusFolder = Annotated[Path, typer.Argument(metavar="CORPUS", help="The corpus folder.")]


@app.command()
def init(corpus: CorpusFolder, as_json: Json = False) -> None:
    """Start a corpus: a commented recipe and empty tables."""
    with command(as_json) as out:
        out.fields["files"] = files = rc.init_corpus(corpus).files
        out.say(f"Wrote {some(files)}." if files else f"{corpus} has its recipe and tables already.")
        out.say("Fill in the tables, or add audio with `realcomm ingest`. Then run `realcomm validate`.")


@app.command()
def validate(corpus: CorpusFolder, as_json: Json = False) -> None:
    """Check the tables, and that their files exist."""
    with command(as_json) as out:
        result = rc.validate_corpus(corpus)
        out.findings += result.findings
        out.fields |= {"sources": len(result.sources), "calls": len(result.calls)}
        _tally(out, len(result.sources), len(result.calls))


@app.command()
def split(
    corpus: CorpusFolder,
    reassign: Annotated[bool, typer.Option("--reassign", help="Start afresh, and say which sources move.")] = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Assign groups of sources to train, dev and test."""
    with command(as_json) as out:
        result = rc.split_corpus(corpus, reassign=reassign, jobs=jobs)
        out.findings += result.findings
        out.fields |= {"sources": result.sources, "moved": result.moved}
        sizes = result.sources.groupby(["split", "label"]).size().unstack(fill_value=0).rename_axis(columns=None)
        out.table(sizes.assign(groups=result.sources.groupby("split")["group_id"].nunique())[::-1].reset_index())
        if len(result.moved):
            out.table(result.moved, f"{count(len(result.moved), 'source')} moved:")
        out.say(f"The splits are in {corpus / 'manifests/splits.csv'}. Keep that file with the corpus.")


@app.command()
def audit(
    target: Annotated[Path, typer.Argument(help="A corpus, a release, or a table with path and split columns.")],
    against: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Training audio, as a folder or table, to compare with test.")
    ] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page with pictures and players.")] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Listen for wrong pairs, leaks and shortcuts. Changes nothing."""
    with command(as_json) as out:
        if html:
            from ..report.page import check_page_path

            check_page_path(html)
        result = rc.run_audit(target, against=against, jobs=jobs, scheduler=scheduler)
        out.findings += result.findings
        if as_json:
            out.fields |= {"pairs": result.pairs, "coverage": result.coverage, "shortcuts": result.shortcuts}
        _tally(out, len(result.rows) - len(result.pairs), len(result.pairs))
        if html:
            rc.write_audit(result, html)
            out.say(f"Wrote {html}.")


@app.command()
def build(
    corpus: CorpusFolder,
    release: Annotated[Path, typer.Option("--out", metavar="RELEASE", help="A new folder, or a release to update.")],
    skip_bad: Annotated[bool, typer.Option("--skip-bad", help="Leave out rows with faults of their own.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Check a corpus and write it as a Parquet dataset."""
    with command(as_json) as out:
        result = rc.build_release(corpus, release, skip_bad=skip_bad, jobs=jobs, scheduler=scheduler)
        out.findings += result.findings
        out.fields |= {name: value for name, value in vars(result).items() if name != "findings"}
        out.table(result.counts)
        if result.left_out:
            out.say(f"Left out: {', '.join(f'{rows:,} ({reason})' for reason, rows in result.left_out.items())}.")
        out.say(f"Built {release}: {count(result.shards, 'shard')}, {result.shards_written:,} of them new.")


def _tally(out: Output, sources: int, calls: int) -> None:
    faults = len(errors(out.findings))
    doubts = count(len(out.findings) - faults, "warning")
    out.say(f"{count(sources, 'source')} and {count(calls, 'call')}: {count(faults, 'error')}, {doubts}.")
