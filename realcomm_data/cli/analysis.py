"""Commands that analyse a release."""

from pathlib import Path
from typing import Annotated

import typer

from ..analysis.defaults import ASR_MODEL, CORE_METRICS, LISTENING_CLIPS, METRICS, SPEAKER_MODEL
from .output import Jobs, Json, Scheduler, command

app = typer.Typer()


@app.command()
def analyze(
    release: Annotated[str, typer.Argument(metavar="RELEASE", help="A release folder or Hub repo.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the tables and report.html.")],
    metrics: Annotated[str, typer.Option(metavar="M,...", help=f"{', '.join(METRICS)}, or all.")] = ",".join(
        CORE_METRICS
    ),
    split: Annotated[str, typer.Option(metavar="NAME", help="train, dev or test.")] = "test",
    scores: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]FILE", help="A detector's scores. Repeatable.")
    ] = None,
    higher_is: Annotated[
        list[str] | None, typer.Option(metavar="bonafide|spoof", help="What high scores mean.  [default: bonafide]")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="NAME|N", help="The score column, where a file has several.")
    ] = None,
    corpus: Annotated[Path | None, typer.Option(metavar="DIR", help="Where sim finds the voice prompts.")] = None,
    sample: Annotated[int | None, typer.Option(metavar="N", help="Measure only N sources, a balanced sample.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Draws the sample and the listening examples.")] = 0,
    asr_model: Annotated[str, typer.Option(metavar="MODEL", help="A Whisper model: Hub id or folder.")] = ASR_MODEL,
    speaker_model: Annotated[str, typer.Option(metavar="MODEL", help="An x-vector model, likewise.")] = SPEAKER_MODEL,
    clips: Annotated[int, typer.Option(metavar="N", min=0, help="The most clips to listen to.")] = LISTENING_CLIPS,
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keeps slow measurements.  [default: ~/.cache/realcomm-data]")
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Measure what the calls did: spectra, domain shift, quality, words and voice."""
    with command(as_json) as output:
        from ..analysis.analyze import analyze
        from ..analysis.detection import CAVEAT
        from ..report.analysis import check_analysis_folder, overview, write_analysis

        check_analysis_folder(out)
        result = analyze(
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
        output.findings += result.findings
        page = write_analysis(result, out, clips)
        simulated = result.clips.recipe["simulated"]
        output.fields |= {"report": page, "split": split, "sample": sample, "simulated": simulated}
        output.fields |= {"models": result.models, "training_features": result.training_features}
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
        output.say(f"Report: {page}")
