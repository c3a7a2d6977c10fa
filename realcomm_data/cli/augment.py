"""Commands that simulate calls: augmenting files, and the demo."""

from pathlib import Path
from typing import Annotated

import typer

from ..findings import count
from .output import Jobs, Json, Scheduler, command

app = typer.Typer()


@app.command()
def augment(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Audio files, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the outputs and their plans.")],
    recipe: Annotated[str, typer.Option(metavar="NAME|FILE", help="default, mobile or a TOML file.")] = "default",
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same outputs.")] = 0,
    copies: Annotated[int, typer.Option(metavar="N", help="Different outputs for each input.")] = 1,
    rooms: Annotated[Path | None, typer.Option(metavar="DIR", help="Your room impulse responses.")] = None,
    noise: Annotated[Path | None, typer.Option(metavar="DIR", help="Your background noise.")] = None,
    devices: Annotated[Path | None, typer.Option(metavar="DIR", help="Your device impulse responses.")] = None,
    format: Annotated[str, typer.Option(metavar="flac|wav", help="The outputs' format.")] = "flac",
    sample_rate: Annotated[
        int | None, typer.Option(metavar="HZ", help="The outputs' rate.  [default: each input's own]")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Pass audio through simulated rooms, devices and calls."""
    with command(as_json) as output:
        from ..augment.batch import augment_files
        from ..augment.pipeline import Augment

        pipeline = Augment(recipe, seed=seed, rooms=rooms, noise=noise, devices=devices)
        result = augment_files(
            paths, out, pipeline, copies=copies, format=format, sample_rate=sample_rate, jobs=jobs, scheduler=scheduler
        )
        files = result.files
        output.findings += result.findings
        output.fields["files"] = files
        if len(files):
            output.table(files["scenario"].value_counts().reset_index(name="files"))
        reused = f" ({files['reused'].sum():,} there already)" if files["reused"].any() else ""
        output.say(f"{count(len(files), 'file')} in {out}{reused}, each with its plan beside it.")
