"""Commands that analyse a release."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import realcomm_data as rc

from ..analysis.defaults import ASR_MODEL, CORE_METRICS, LISTENING_CLIPS, METRICS, SPEAKER_MODEL
from .options import (
    Column,
    HigherIs,
    Jobs,
    Json,
    Release,
    Scheduler,
    Seed,
)
from .output import command

app = typer.Typer()


@app.command()
def analyze(
    release: Release,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the tables and report.html.")],
    metrics: Annotated[str, Option(metavar="M,...", help=f"{', '.join(METRICS)}, or all.")] = ",".join(CORE_METRICS),
    split: Annotated[str, Option(metavar="NAME", help="train, dev or test.")] = "test",
    scores: Annotated[list[str] | None, Option(metavar="[NAME=]FILE", help="A detector's scores. Repeatable.")] = None,
    higher_is: HigherIs = None,
    column: Column = None,
    corpus: Annotated[Path | None, Option(metavar="DIR", help="Where sim finds the voice prompts.")] = None,
    sample: Annotated[int | None, Option(metavar="N", help="Measure only N sources, a balanced sample.")] = None,
    seed: Seed = 0,
    asr_model: Annotated[str, Option(metavar="ID|FOLDER", help="A Whisper model.")] = ASR_MODEL,
    speaker_model: Annotated[str, Option(metavar="ID|FOLDER", help="An x-vector model.")] = SPEAKER_MODEL,
    clips: Annotated[int, Option(metavar="N", min=0, help="The most clips to listen to.")] = LISTENING_CLIPS,
    cache: Annotated[
        Path | None, Option(metavar="DIR", help="Keeps slow measurements.  [default: ~/.cache/realcomm-data]")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure what the calls did: spectra, domain shift, quality, words and voice."""
    with command(as_json) as output:
        from ..analysis.detection import CAVEAT
        from ..report.analysis import check_analysis_folder, overview

        check_analysis_folder(out)
        result = rc.analyze(
            release,
            metrics,
            split=split,
            scores=scores or None,
            higher_is=higher_is or "bonafide",
            column=column or None,
            corpus=corpus,
            sample=sample,
            seed=seed,
            asr_model=asr_model,
            speaker_model=speaker_model,
            cache=cache,
            jobs=jobs,
            scheduler=scheduler,
        )
        output.take(result, "split", "sample", "models", "training_features")
        output.wrote(rc.write_analysis(result, out, clips))
        simulated = result.clips.recipe["simulated"]
        output.fields["simulated"] = simulated
        output.fields |= {name: table for name, table in result.tables.items() if name not in ("recordings", "spectra")}

        output.table(overview(result), f"The {split} split{' (simulated calls)' * simulated}")
        if result.shift is not None:
            pooled = result.shift[result.shift["condition"].isna()]
            output.say(f"{pooled['stable'].sum()} of {len(pooled)} features have |d| under 0.5 in this split.")
            if result.training_features is not None:
                output.say(f"For training, train and dev give {len(result.training_features)}: training_features.txt")
            output.say()
        if result.correlations is not None:
            rho = result.correlations.pivot(index="system", columns="measure", values="spearman").round(2)
            output.table(rho.rename_axis(columns=None).reset_index(), "Spearman correlation of loss and rise in EER")
            output.say(f"{CAVEAT}\n")
            output.fields["note"] = CAVEAT
        for metric, model in result.models.items():
            output.say(f"{metric}: {model}")
