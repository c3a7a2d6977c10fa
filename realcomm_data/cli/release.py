"""Commands that publish and export a release."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import realcomm_data as rc

from ..findings import count
from .options import (
    Json,
    Release,
)
from .output import command

app = typer.Typer()


@app.command()
def publish(
    release: Annotated[Path, Argument(metavar="RELEASE", help="A release folder.")],
    repo_id: Annotated[str, Argument(metavar="REPO_ID", help="The dataset repo, as org/name. A new one is private.")],
    tag: Annotated[str | None, Option(metavar="NAME", help="Tag this version. A tag is never moved.")] = None,
    gated: Annotated[bool, Option("--gated", help="Require your approval of each user.")] = False,
    public: Annotated[bool, Option("--public", help="Make the repo public, or add to one that is.")] = False,
    benchmark_only: Annotated[
        bool | None,
        Option(
            "--benchmark-only/--all-splits",
            help="Send the test split alone; or add train and dev to a repo that holds test alone.",
            show_default=False,
        ),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check, list what would be sent, and stop.")] = False,
    as_json: Json = False,
) -> None:
    """Verify a release and put it on the Hugging Face Hub in one commit."""
    with command(as_json) as output:
        result = rc.publish_release(
            release, repo_id, tag=tag, public=public, gated=gated, benchmark_only=benchmark_only, dry_run=dry_run
        )
        output.take(result, "files", "url", "tag", "public", "gated", "commit")
        output.fields["dry_run"] = dry_run
        sent, kept, deleted = (
            result.files[result.files["action"] == action] for action in ("upload", "keep", "delete")
        )
        if dry_run:
            for file in result.files[result.files["action"] != "keep"].itertuples():
                output.say(f"{file.action:6} {file.bytes:>13,}  {file.path}")
        output.say(
            f"{'Would send' if dry_run else 'Sent'} {count(len(sent), 'file')} ({sent['bytes'].sum() / 1e6:,.1f} MB); "
            f"{len(kept):,} unchanged, {len(deleted):,} {'to delete' if dry_run else 'deleted'}."
        )
        state = ["public" if result.public else "private", *["gated"] * result.gated, *[f"tag {tag}"] * bool(tag)]
        output.say(f"{result.url} ({', '.join(state)})")
        if result.gated and not result.public:
            output.say("Nobody can find a private repo to ask for access: add --public when it is ready.")


@app.command()
def export(
    release: Release,
    format: Annotated[
        str,
        Option(metavar="NAME", help="asvspoof2019, asvspoof5, arena, lhotse, kaldi, nemo, audiofolder or croissant."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    config: Annotated[str, Option(metavar="call|digital|all", help="Which rows to export.")] = "call",
    split: Annotated[str, Option(metavar="NAME", help="train, dev, test, or all of them, kept apart.")] = "all",
    revision: Annotated[str | None, Option(metavar="NAME", help="A Hub repo's tag, branch or commit.")] = None,
    as_json: Json = False,
) -> None:
    """Write a release in the layout that another tool reads."""
    with command(as_json) as output:
        result = rc.export_release(release, format, out, config=config, split=split, revision=revision)
        output.take(result, "clips", "listings")
        output.wrote(out)
        by_split = ", ".join(f"{clips:,} {name}" for name, clips in result.clips.items())
        output.say(f"Exported {count(sum(result.clips.values()), 'clip')} of the config {config} ({by_split}).")
