"""Commands that plan calls and bring audio into a corpus."""

from pathlib import Path
from typing import Annotated

import typer

import realcomm_data as rc

from ..findings import UsageError, count
from .corpus import CorpusFolder
from .output import Jobs, Json, command

app = typer.Typer()


@app.command()
def plan(
    corpus: CorpusFolder,
    folder: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="[default: CORPUS/plan]")] = None,
    as_json: Json = False,
) -> None:
    """List the calls still to make, and write their playlists."""
    with command(as_json) as out:
        result = rc.plan_calls(corpus, folder)
        out.findings += result.findings
        out.fields |= {"checklist": result.checklist, "path": result.path, "complete": result.complete}
        if len(result.checklist):
            out.table(result.checklist.assign(done="[ ]")[["done", *result.checklist]])
        hours = result.checklist["minutes"].sum() / 60
        out.say(f"{count(len(result.checklist), 'call')} to make, {hours:.1f} hours in all; {result.complete:,} done.")
        out.say(f"The checklist is {result.path}, with the playlists beside it.")


@app.command()
def ingest(
    corpus: CorpusFolder,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH...", help="Audio files, folders or a meta.lst.")
    ] = None,
    route: Annotated[str, typer.Option(metavar="R", help='Calls: caller and receiver, quoted: "iphone->vivo".')] = "",
    injection: Annotated[str, typer.Option(metavar="I", help="Calls: ota or ltm.")] = "",
    mode: Annotated[str, typer.Option(metavar="M", help="Calls: handset or speakerphone, for ota.")] = "",
    denoising: Annotated[str, typer.Option(metavar="D", help="Calls: off, on or not_available.")] = "",
    pattern: Annotated[str, typer.Option(help="Read paths, such as {route}/{configuration}/{source_id}.wav.")] = "",
    label: Annotated[str, typer.Option(help="Sources: bonafide or spoof.")] = "",
    language: Annotated[str, typer.Option(help="Sources: such as en or zh.")] = "",
    generator: Annotated[str, typer.Option(help="Sources: what synthesised them.")] = "",
    dataset: Annotated[str, typer.Option(help="Import a Hugging Face dataset: a folder or a Hub id.")] = "",
    config: Annotated[str | None, typer.Option(help="The dataset's config.")] = None,
    revision: Annotated[str | None, typer.Option(help="The dataset's revision on the Hub.")] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Add call recordings, digital sources or a dataset to a corpus.

    Recordings may have any name and length: the sources in them are found by listening.
    """
    with command(as_json) as out:
        if route.endswith("-"):
            raise UsageError(f'the shell took the ">" of the route as a redirection; quote it: --route "{route}>..."')
        condition = _given(route=route, injection=injection, mode=mode, denoising=denoising)
        about = _given(label=label, language=language, generator=generator)
        are_sources = about or "{language}" in pattern or any(path.endswith(".lst") for path in paths or [])
        if bool(dataset) == bool(paths) or (dataset and (condition or about or pattern)) or (condition and are_sources):
            raise UsageError("give calls with their condition, or sources with --label and --language, or --dataset")
        if not paths:
            imported = rc.ingest_dataset(corpus, dataset, config=config, revision=revision)
            out.findings += imported.findings
            out.fields |= {name: value for name, value in vars(imported).items() if name != "findings"}
            out.say(imported.summary)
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
        out.findings += result.findings
        out.fields |= {"added": result.added, "table": result.table, "already_listed": result.already_listed}
        added = count(len(result.added), "source" if are_sources else "call")
        out.say(f"Added {added} in {corpus / result.table}." if result.table else "Nothing new was added.")
        if result.already_listed:
            out.say(f"{result.already_listed:,} were listed already.")


def _given(**options: str) -> dict[str, str]:
    return {name: value for name, value in options.items() if value}
