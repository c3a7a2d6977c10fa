"""Commands that simulate calls: augmenting files, and the demo."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import realcomm_data as rc

from ..findings import count
from .options import (
    Jobs,
    Json,
    Scheduler,
    Seed,
)
from .output import command

app = typer.Typer()


@app.command()
def augment(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Audio files, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the outputs and their plans.")],
    recipe: Annotated[str, Option(metavar="NAME|FILE", help="default, mobile or a TOML file.")] = "default",
    seed: Seed = 0,
    copies: Annotated[int, Option(metavar="N", help="Different outputs for each input.")] = 1,
    rooms: Annotated[Path | None, Option(metavar="DIR", help="Your room impulse responses.")] = None,
    noise: Annotated[Path | None, Option(metavar="DIR", help="Your background noise.")] = None,
    devices: Annotated[Path | None, Option(metavar="DIR", help="Your device impulse responses.")] = None,
    format: Annotated[str, Option(metavar="flac|wav", help="The outputs' format.")] = "flac",
    sample_rate: Annotated[
        int | None, Option(metavar="HZ", help="The outputs' rate.  [default: each input's own]")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Pass audio through simulated rooms, devices and calls."""
    with command(as_json) as output:
        pipeline = rc.Augment(recipe, seed=seed, rooms=rooms, noise=noise, devices=devices)
        result = rc.augment_files(
            paths, out, pipeline, copies=copies, format=format, sample_rate=sample_rate, jobs=jobs, scheduler=scheduler
        )
        files = result.files
        output.take(result, "files")
        output.wrote(out if len(files) else None)
        if len(files):
            output.table(files["scenario"].value_counts().reset_index(name="files"))
        reused = f" ({files['reused'].sum():,} there already)" if files["reused"].any() else ""
        output.say(f"{count(len(files), 'file')}{reused}, each with its plan beside it.")


@app.command()
def demo(
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or an earlier demo's.")] = Path("realcomm-demo"),
    speech: Annotated[
        Path | None, Option(metavar="FOLDER", help="Recordings to use in place of the stand-in voices.")
    ] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Simulate a small corpus, build it and benchmark it, offline."""
    with command(as_json) as output:

        def announce(step: str) -> None:
            if not as_json:
                typer.echo(f"{step}...", err=True)

        result = rc.run_demo(out, speech, jobs=jobs, on_step=announce)
        output.take(result, "corpus", "release", "scores", "page", "caveat", "counts")
        output.fields |= {"simulated": True, "results": result.evaluation.results}
        output.wrote(out)
        output.say(f"\n{textwrap.fill(result.caveat, 100)}\n")
        output.table(result.counts, f"Built {result.release} from {result.corpus}, and loaded it back:")
        # The first table is the summary; the page has the others.
        output.say(rc.format_evaluation(result.evaluation, digits=1, by=()).partition("\n\n")[0])
        output.say("\nF is trained on digital speech alone, A adds RealComm-Aug, and T adds the training calls.")
        output.say(f"\nOpen {result.page} for every slice and figure. Then try:")
        for words in (
            ["realcomm", "evaluate", result.release, *result.scores[::3], "--by", "route"],
            ["realcomm", "analyze", result.release, "--scores", result.scores[0], "--out", out / "analysis"],
            ["realcomm", "audit", result.corpus, "--html", out / "audit.html"],
            ["realcomm", "init", "my-corpus"],
        ):
            output.say(f"  {shlex.join(map(str, words))}")
        output.say(
            f"or, in Python:\n  import realcomm_data as rc\n  rc.load({str(result.release)!r}, 'call', split='test')[0]"
        )
