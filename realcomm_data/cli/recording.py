"""Commands that plan calls and bring audio into a corpus."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import realcomm_data as rc

from ..findings import UsageError, count
from .options import (
    Corpus,
    Jobs,
    Json,
)
from .output import command

app = typer.Typer()


@app.command()
def plan(
    corpus: Corpus,
    out: Annotated[Path | None, Option(metavar="DIR", help="The folder for them.  [default: CORPUS/plan]")] = None,
    as_json: Json = False,
) -> None:
    """List the calls still to make, and write their playlists."""
    with command(as_json) as output:
        result = rc.plan_calls(corpus, out)
        output.take(result, "checklist", "complete")
        if len(result.checklist):
            output.table(result.checklist.assign(done="[ ]")[["done", *result.checklist]])
        hours = result.checklist["minutes"].sum() / 60
        output.say(
            f"{count(len(result.checklist), 'call')} to make, {hours:.1f} hours in all; {result.complete:,} done."
        )
        output.wrote(result.path, *(result.path.with_name(name) for name in result.checklist["playlist"].unique()))


@app.command()
def ingest(
    corpus: Corpus,
    paths: Annotated[list[str] | None, Argument(metavar="PATH...", help="Audio files, folders or a meta.lst.")] = None,
    route: Annotated[str, Option(metavar="R", help='Calls: caller and receiver, quoted: "iphone->vivo".')] = "",
    injection: Annotated[str, Option(metavar="I", help="Calls: ota or ltm.")] = "",
    mode: Annotated[str, Option(metavar="M", help="Calls: handset or speakerphone, for ota.")] = "",
    denoising: Annotated[str, Option(metavar="D", help="Calls: off, on or not_available.")] = "",
    pattern: Annotated[str, Option(metavar="P", help="As in {route}/{configuration}/{source_id}.wav.")] = "",
    label: Annotated[str, Option(metavar="bonafide|spoof", help="Sources: their label.")] = "",
    language: Annotated[str, Option(metavar="CODE", help="Sources: such as en or zh.")] = "",
    generator: Annotated[str, Option(metavar="NAME", help="Sources: what synthesised them.")] = "",
    dataset: Annotated[str, Option(metavar="ID|FOLDER", help="Import a Hugging Face dataset.")] = "",
    config: Annotated[str | None, Option(metavar="NAME", help="The dataset's config.")] = None,
    revision: Annotated[str | None, Option(metavar="NAME", help="The dataset's revision on the Hub.")] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Add call recordings, digital sources or a dataset to a corpus.

    Recordings may have any name and length: the sources in them are found by listening.
    """
    with command(as_json) as output:
        if route.endswith("-"):
            raise UsageError(f'the shell took the ">" of the route as a redirection; quote it: --route "{route}>..."')
        condition = _given(route=route, injection=injection, mode=mode, denoising=denoising)
        about = _given(label=label, language=language, generator=generator)
        are_sources = about or "{language}" in pattern or any(path.endswith(".lst") for path in paths or [])
        if bool(dataset) == bool(paths) or (dataset and (condition or about or pattern)) or (condition and are_sources):
            raise UsageError("give calls with their condition, or sources with --label and --language, or --dataset")
        if not paths:
            imported = rc.ingest_dataset(corpus, dataset, config=config, revision=revision)
            output.take(imported, "sources", "calls")
            output.wrote(*(corpus / table for table in imported.tables))
            output.say(imported.summary)
            return
        if are_sources:
            result = rc.ingest_sources(corpus, paths, pattern, **about)
        elif pattern:
            result = rc.ingest_clips(corpus, paths, pattern, **condition)
        elif condition:
            result = rc.ingest_recordings(
                corpus, paths, route=route, injection=injection, mode=mode, denoising=denoising, jobs=jobs
            )
        else:
            raise UsageError(
                "say what these are: calls need --route, --injection and --denoising, or --pattern; "
                "sources need --label and --language; a Hugging Face dataset is given with --dataset"
            )
        output.take(result, "added", "already_listed")
        output.wrote(corpus / result.table if result.table else None)
        added = count(len(result.added), "source" if are_sources else "call")
        output.say(f"Added {added}." if result.table else "Nothing new was added.")
        if result.already_listed:
            output.say(f"{result.already_listed:,} were listed already.")


def _given(**options: str) -> dict[str, str]:
    return {name: value for name, value in options.items() if value}
