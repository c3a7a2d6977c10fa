"""Commands that train reference detectors and test how they generalise."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..findings import UsageError, count, require_choice
from .output import Jobs, Json, command

app = typer.Typer()

Release = Annotated[str, typer.Argument(metavar="RELEASE", help="A release folder or Hub repo.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Fixes every random draw.")]
SpeechModel = Annotated[
    str | None,
    typer.Option(metavar="ID|FOLDER", help="The model behind embeddings.  [default: facebook/hubert-base-ls960]"),
]
ByLanguage = Annotated[bool, typer.Option("--by-language", help="Standardise features within each language.")]
CallShare = Annotated[float, typer.Option(metavar="SHARE", help="The calls' share of the training weight.")]
Cache = Annotated[Path | None, typer.Option(metavar="DIR", help="Keep prosodic features and embeddings here.")]
Key = Annotated[
    Path | None, typer.Option(metavar="FILE", help="For a table: id, label and split, unless it holds them itself.")
]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE,...", help="Use only such rows, as in denoising=off. May be repeated."),
]


@app.command()
def train(
    context: typer.Context,
    release: Annotated[
        str, typer.Argument(metavar="RELEASE|TABLE", help="A release, or a table of features as `turns` writes it.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model to write, such as model.json.")],
    setting: Annotated[
        str,
        typer.Option(metavar="F|A|T|A+T", help="F: digital speech. A: with RealComm-Aug. T: with the training calls."),
    ] = "F",
    features: Annotated[str, typer.Option(metavar="SET", help="lfcc, prosody, prosody-stable or embedding.")] = "lfcc",
    speech_model: SpeechModel = None,
    by_language: ByLanguage = False,
    components: Annotated[int, typer.Option(metavar="N", help="Gaussians for each label, with lfcc.")] = 64,
    digital: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Your own digital speech: a table with path and label.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="RealComm-Aug's recipe: default, mobile or a TOML file.")
    ] = None,
    draws: Annotated[int, typer.Option(metavar="N", help="Augmented versions of each digital clip.")] = 4,
    call_share: CallShare = 0.5,
    folds: Annotated[Path | None, typer.Option(metavar="FILE", help="A table from `realcomm folds`.")] = None,
    fold: Annotated[str | None, typer.Option(metavar="NAME", help="Train on this fold's train side.")] = None,
    where: Where = None,
    key: Key = None,
    columns: Annotated[str | None, typer.Option(metavar="NAME,...", help="A table's features to use.")] = None,
    seed: Seed = 0,
    cache: Cache = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Train a CPU reference detector, for `score` or `score-table`."""
    with command(as_json) as output:
        from ..training.tabular import train_on_table
        from ..training.train import train

        if Path(release).is_file():
            _refuse_others(context, "a table", {"release", "out", "key", "columns", "by_language", "as_json"})
            names = None if columns is None else _items(columns)
            detector = train_on_table(release, out, key=key, columns=names, by_language=by_language).detector
            output.fields |= {"model": out, **detector.description, "columns": detector.names}
            output.say(f"Wrote {out}, from {count(detector.training['n_rows'], 'row')} of {', '.join(detector.names)}.")
            return
        _refuse_others(context, f"a release, and {release} is not a table", set(context.params) - {"key", "columns"})
        setting, augment = setting.upper(), None
        if (folds is None) != (fold is None):
            raise UsageError("--folds and --fold go together, as in --folds folds.csv --fold F5-TTS")
        if recipe is not None:
            from ..augment.pipeline import Augment

            if "A" not in setting:
                raise UsageError(f"setting {setting} does not augment; use --setting A or A+T with --recipe")
            augment = Augment(recipe, seed=seed)
        detector = train(
            release,
            out,
            setting=setting,
            features=features,
            speech_model=speech_model,
            by_language=by_language,
            components=components,
            digital=digital,
            augment=augment,
            draws=draws,
            call_share=call_share,
            fold=None if folds is None else (folds, str(fold)),
            seed=seed,
            cache=cache,
            jobs=jobs,
            **_filters(where),
        ).detector
        output.fields |= {"model": out, **detector.description, "columns": detector.names}
        data = (
            f"{count(detector.training['n_digital'], 'digital clip')} and {count(detector.training['n_calls'], 'call')}"
        )
        output.say(f"Wrote {out}: {features}, setting {setting}, from {data}.")
        if features == "prosody-stable":
            output.say(f"Features kept: {', '.join(detector.names)}")


@app.command()
def folds(
    release: Release,
    leave_out: Annotated[
        str | None, typer.Option(metavar="FIELD", help="generator, device, language, configuration or cluster.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The CSV to write: fold, id, role.")] = None,
    clusters: Annotated[int, typer.Option(metavar="N", help="How many clusters of synthetic sources to form.")] = 5,
    check: Annotated[Path | None, typer.Option(metavar="FILE", help="Audit this table of folds instead.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make folds that each keep one generator, phone or the like out of training."""
    with command(as_json) as output:
        from ..training.folds import check_folds, make_folds

        if check and not (leave_out or out):
            result = check_folds(release, check)
        elif leave_out and out and not check:
            result = make_folds(release, leave_out, out, clusters=clusters, seed=seed)
        else:
            raise UsageError("give --leave-out FIELD and --out FILE to make folds, or --check FILE to audit them")
        output.findings += result.findings
        output.fields |= {"path": out or check, "folds": result.summary}
        if result.ok:
            output.table(result.summary)
            output.say(f"{out or check}: {count(len(result.summary), 'fold')}, and the audit found no fault.")


@app.command("few-shot")
def few_shot(
    release: Release,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where episodes.csv, curve.csv and curve.png go.")],
    features: Annotated[
        str, typer.Option(metavar="SET,...", help="Any of prosody, prosody-stable and embedding.")
    ] = "prosody,prosody-stable",
    shots: Annotated[str, typer.Option(metavar="K,...", help="Labelled call sources per class.")] = "0,1,5",
    episodes: Annotated[int, typer.Option(metavar="N", help="Draws of the support for each K.")] = 20,
    split: Annotated[str, typer.Option(metavar="dev|test", help="The calls to score.")] = "test",
    speech_model: SpeechModel = None,
    by_language: ByLanguage = False,
    call_share: CallShare = 0.5,
    where: Where = None,
    seed: Seed = 0,
    cache: Cache = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Draw the learning curve over a few labelled calls."""
    with command(as_json) as output:
        from ..report.fewshot import check_few_shot_folder, write_few_shot
        from ..training.fewshot import MEASURES, few_shot

        if not all(k.isdecimal() for k in _items(shots)):
            raise UsageError(f'--shots is "{shots}"; use whole numbers with commas between, such as 0,1,5')
        check_few_shot_folder(out)
        result = few_shot(
            release,
            _items(features),
            shots=[int(k) for k in _items(shots)],
            episodes=episodes,
            split=split,
            speech_model=speech_model,
            by_language=by_language,
            call_share=call_share,
            seed=seed,
            cache=cache,
            jobs=jobs,
            **_filters(where),
        )
        write_few_shot(result, out)
        output.fields |= {name: value for name, value in vars(result).items() if name != "findings"}
        table = result.curve[["features", "shots", "episodes"]].copy()
        for measure, title in zip(MEASURES, ("EER %", "balanced accuracy %"), strict=True):
            cells = 100 * result.curve[[f"{measure}_{name}" for name in ("mean", "std", "min", "max")]].to_numpy()
            table[title] = [
                f"{mean:.1f} ± {std:.1f} ({low:.1f} to {high:.1f})" if std > 0 else f"{mean:.1f}"
                for mean, std, low, high in cells
            ]
        scored = f"{result.n_bonafide:,} bona fide and {result.n_spoof:,} spoof {'simulated ' * result.simulated}calls"
        output.table(table, f"{split}: {scored}; mean ± standard deviation (range) over episodes")
        output.say(f"Wrote episodes.csv, curve.csv and curve.png in {out}")


@app.command()
def turns(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Stereo recordings, or folders of them.")],
    caller: Annotated[str, typer.Option(metavar="left|right", help="The caller's channel.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The CSV to write, a row for each call.")] = None,
    speech_out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write each stretch of speech.")] = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Measure response delay, overlap and interruptions in two-channel calls."""
    with command(as_json) as output:
        from ..training.turns import measure_turns

        result = measure_turns(paths, caller, out, speech_out=speech_out, jobs=jobs)
        output.findings += result.findings
        output.fields |= {"calls": result.calls, "speech": result.speech}
        if len(result.calls):
            shown = ["id", "caller_turns", "caller_delay_s", "agent_delay_s", "caller_interruptions", "overlaps"]
            output.table(result.calls[shown].round(2).head(20 if out else None))
            output.say(f"Measured {count(len(result.calls), 'call')}{f'; {out} has every measure' if out else ''}.")


@app.command("score-table")
def score_table(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A table of features, as `turns` writes it.")],
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `train` fitted to such a table.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The scores to write, for `evaluate`.")],
    key: Annotated[Path | None, typer.Option(metavar="FILE", help="id and language, if the model needs them.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the scores of another run.")] = False,
    as_json: Json = False,
) -> None:
    """Score each row of a table of features."""
    with command(as_json) as output:
        from ..training.tabular import score_table

        scores = score_table(table, model, out, key=key, overwrite=overwrite)
        output.fields |= {"path": out, "n_scores": len(scores)}
        output.say(f"Wrote {count(len(scores), 'score')} to {out}.")


def _refuse_others(context: typer.Context, kind: str, allowed: set[str]) -> None:
    for option in context.command.params:
        given = context.params[str(option.name)]
        if option.name not in allowed and given not in (option.default, ()):
            raise UsageError(f"{option.opts[0]} does not apply to {kind}; leave it out")


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _filters(conditions: list[str] | None) -> dict[str, Any]:
    from ..schema import columns

    filters: dict[str, list[str | None]] = {}
    for condition in conditions or ():
        name, _, values = (part.strip() for part in condition.partition("="))
        require_choice("the column in --where", name, [key for key in columns("row") if key != "audio"])
        if not _items(values):
            raise UsageError(f'--where is "{condition}"; write COLUMN=VALUE, such as denoising=off')
        # Bona fide rows have no generator, and training needs them beside any.
        filters.setdefault(name, [None] if name == "generator" else []).extend(_items(values))
    return filters
