"""Commands for two-channel calls and their tables of features."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import realcomm_data as rc

from ..findings import count
from .options import (
    Jobs,
    Json,
    Overwrite,
)
from .output import command

app = typer.Typer()


@app.command()
def turns(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Stereo recordings, or folders of them.")],
    caller: Annotated[str, Option(metavar="left|right", help="The caller's channel.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="The CSV to write, a row for each call.")] = None,
    speech_out: Annotated[Path | None, Option(metavar="FILE", help="Also write each stretch of speech.")] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure response delay, overlap and interruptions in two-channel calls."""
    with command(as_json) as output:
        result = rc.measure_turns(paths, caller, out, speech_out=speech_out, jobs=jobs)
        output.take(result, "calls", "speech")
        if len(result.calls):
            shown = ["id", "caller_turns", "caller_delay_s", "agent_delay_s", "caller_interruptions", "overlaps"]
            output.table(result.calls[shown].round(2).head(20 if out else None))
            output.say(f"Measured {count(len(result.calls), 'call')}.")
            output.wrote(out, speech_out)


@app.command("score-table")
def score_table(
    table: Annotated[Path, Argument(metavar="TABLE", help="A table of features, as `turns` writes it.")],
    model: Annotated[Path, Argument(metavar="MODEL", help="A model that `train` fitted to such a table.")],
    out: Annotated[Path, Option(metavar="FILE", help="The scores to write, for `evaluate`.")],
    key: Annotated[Path | None, Option(metavar="FILE", help="id and language, if the model needs them.")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Score each row of a table of features."""
    with command(as_json) as output:
        from ..benchmark.record import record_path

        scores = rc.score_table(table, model, out, key=key, overwrite=overwrite)
        output.fields["n_scores"] = len(scores)
        output.wrote(out, record_path(out))
        output.say(f"Scored {count(len(scores), 'row')}.")
