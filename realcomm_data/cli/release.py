"""Commands that publish and export a release."""

from pathlib import Path
from typing import Annotated

import typer

from ..findings import count
from .output import Json, command

app = typer.Typer()


@app.command()
def publish(
    release: Annotated[Path, typer.Argument(help="The release's folder.")],
    repo_id: Annotated[str, typer.Argument(help="The dataset repo, as org/name. A new one is private.")],
    tag: Annotated[str | None, typer.Option(metavar="NAME", help="Tag this version. A tag is never moved.")] = None,
    gated: Annotated[bool, typer.Option("--gated", help="Require your approval of each user.")] = False,
    public: Annotated[bool, typer.Option("--public", help="Make the repo public, or add to one that is.")] = False,
    benchmark_only: Annotated[
        bool | None,
        typer.Option(
            "--benchmark-only/--all-splits",
            help="Send the test split alone; or add train and dev to a repo that holds test alone.",
            show_default=False,
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check, list what would be sent, and stop.")] = False,
    as_json: Json = False,
) -> None:
    """Verify a release and put it on the Hugging Face Hub in one commit."""
    with command(as_json) as out:
        from ..release.publish import publish_release

        result = publish_release(
            release, repo_id, tag=tag, public=public, gated=gated, benchmark_only=benchmark_only, dry_run=dry_run
        )
        out.findings += result.findings
        out.fields = {name: value for name, value in vars(result).items() if name != "findings"} | {"dry_run": dry_run}
        sent, kept, deleted = (
            result.files[result.files["action"] == action] for action in ("upload", "keep", "delete")
        )
        if dry_run:
            for file in result.files[result.files["action"] != "keep"].itertuples():
                out.say(f"{file.action:6} {file.bytes:>13,}  {file.path}")
        out.say(
            f"{'Would send' if dry_run else 'Sent'} {count(len(sent), 'file')} ({sent['bytes'].sum() / 1e6:,.1f} MB); "
            f"{len(kept):,} unchanged, {len(deleted):,} {'to delete' if dry_run else 'deleted'}."
        )
        state = ["public" if result.public else "private", *["gated"] * result.gated, *[f"tag {tag}"] * bool(tag)]
        out.say(f"{result.url} ({', '.join(state)})")
        if result.gated and not result.public:
            out.say("Nobody can find a private repo to ask for access: add --public when it is ready.")


@app.command()
def export(
    release: Annotated[str, typer.Argument(help="The release's folder, or its Hub repo as org/name.")],
    format: Annotated[
        str,
        typer.Option(
            metavar="F", help="asvspoof2019, asvspoof5, arena, lhotse, kaldi, nemo, audiofolder or croissant."
        ),
    ],
    folder: Annotated[Path, typer.Option("--out", metavar="DIR", help="A new or empty folder.")],
    config: Annotated[str, typer.Option(metavar="C", help="call, digital or all.")] = "call",
    split: Annotated[str, typer.Option(metavar="S", help="train, dev, test, or all of them, kept apart.")] = "all",
    revision: Annotated[str | None, typer.Option(metavar="R", help="A Hub repo's tag, branch or commit.")] = None,
    as_json: Json = False,
) -> None:
    """Write a release in the layout that another tool reads."""
    with command(as_json) as out:
        from ..release.export import export_release

        result = export_release(release, format, folder, config=config, split=split, revision=revision)
        out.fields = {"folder": result.folder, "clips": result.clips, "listings": result.listings}
        by_split = ", ".join(f"{clips:,} {name}" for name, clips in result.clips.items())
        out.say(f"Wrote {count(sum(result.clips.values()), 'clip')} of the config {config} ({by_split}) to {folder}")
