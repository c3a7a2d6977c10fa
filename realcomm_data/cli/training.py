"""Commands that train reference detectors and test how they generalise."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import realcomm_data as rc

from ..findings import UsageError, count
from .options import (
    Folds,
    Jobs,
    Json,
    Release,
    Seed,
    Where,
    chosen_fold,
    filters,
    items,
)
from .output import command

app = typer.Typer()

SpeechModel = Annotated[
    str | None,
    Option(metavar="ID|FOLDER", help="The model behind embeddings.  [default: facebook/hubert-base-ls960]"),
]
ByLanguage = Annotated[bool, Option("--by-language", help="Standardise features within each language.")]
CallShare = Annotated[float, Option(metavar="SHARE", help="The calls' share of the training weight.")]
Cache = Annotated[Path | None, Option(metavar="DIR", help="Keep prosodic features and embeddings here.")]
Key = Annotated[
    Path | None, Option(metavar="FILE", help="For a table: id, label and split, unless it holds them itself.")
]


@app.command()
def train(
    context: typer.Context,
    release: Annotated[
        str, Argument(metavar="RELEASE|TABLE", help="A release, or a table of features as `turns` writes it.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The model to write, such as model.json.")],
    setting: Annotated[
        str,
        Option(metavar="F|A|T|A+T", help="F: digital speech. A: with RealComm-Aug. T: with the training calls."),
    ] = "F",
    features: Annotated[str, Option(metavar="SET", help="lfcc, prosody, prosody-stable or embedding.")] = "lfcc",
    speech_model: SpeechModel = None,
    by_language: ByLanguage = False,
    components: Annotated[int, Option(metavar="N", help="Gaussians for each label, with lfcc.")] = 64,
    digital: Annotated[
        Path | None, Option(metavar="TABLE", help="Your own digital speech: a table with path and label.")
    ] = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", help="RealComm-Aug's recipe: default, mobile or a TOML file.")
    ] = None,
    draws: Annotated[int, Option(metavar="N", help="Augmented versions of each digital clip.")] = 4,
    call_share: CallShare = 0.5,
    folds: Folds = None,
    fold: Annotated[str | None, Option(metavar="NAME", help="Train on this fold's train side.")] = None,
    where: Where = None,
    key: Key = None,
    columns: Annotated[str | None, Option(metavar="NAME,...", help="A table's features to use.")] = None,
    seed: Seed = 0,
    cache: Cache = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Train a CPU reference detector, for `score` or `score-table`."""
    with command(as_json) as output:
        if Path(release).is_file():
            _refuse_others(context, "a table", {"release", "out", "key", "columns", "by_language", "as_json"})
            names = None if columns is None else items(columns)
            detector = rc.train_on_table(release, out, key=key, columns=names, by_language=by_language).detector
            output.wrote(out)
            output.fields |= {**detector.description, "columns": detector.names}
            output.say(f"Trained on {count(detector.training['n_rows'], 'row')} of {', '.join(detector.names)}.")
            return
        _refuse_others(context, f"a release, and {release} is not a table", set(context.params) - {"key", "columns"})
        setting, augment = setting.upper(), None
        if recipe is not None:
            if "A" not in setting:
                raise UsageError(f"setting {setting} does not augment; use --setting A or A+T with --recipe")
            augment = rc.Augment(recipe, seed=seed)
        detector = rc.train(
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
            fold=chosen_fold(folds, fold),
            seed=seed,
            cache=cache,
            jobs=jobs,
            **filters(where),
        ).detector
        output.wrote(out)
        output.fields |= {**detector.description, "columns": detector.names}
        data = (
            f"{count(detector.training['n_digital'], 'digital clip')} and {count(detector.training['n_calls'], 'call')}"
        )
        output.say(f"Trained {features} in setting {setting}, on {data}.")
        if features == "prosody-stable":
            output.say(f"Features kept: {', '.join(detector.names)}")


@app.command()
def folds(
    release: Release,
    leave_out: Annotated[
        str | None, Option(metavar="FIELD", help="generator, device, language, configuration or cluster.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="The CSV to write: fold, id, role.")] = None,
    clusters: Annotated[int, Option(metavar="N", help="How many clusters of synthetic sources to form.")] = 5,
    check: Annotated[Path | None, Option(metavar="FILE", help="Audit this table of folds instead.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Make folds that each keep one generator, phone or the like out of training."""
    with command(as_json) as output:
        if check and not (leave_out or out):
            result = rc.check_folds(release, check)
        elif leave_out and out and not check:
            result = rc.make_folds(release, leave_out, out, clusters=clusters, seed=seed)
        else:
            raise UsageError("give --leave-out FIELD and --out FILE to make folds, or --check FILE to audit them")
        output.take(result)
        output.fields["folds"] = result.summary
        output.wrote(out)
        if result.ok:
            output.table(result.summary)
            output.say(f"{count(len(result.summary), 'fold')}, and the audit found no fault.")


@app.command("few-shot")
def few_shot(
    release: Release,
    out: Annotated[Path, Option(metavar="DIR", help="Where episodes.csv, curve.csv and curve.png go.")],
    features: Annotated[
        str, Option(metavar="SET,...", help="Any of prosody, prosody-stable and embedding.")
    ] = "prosody,prosody-stable",
    shots: Annotated[str, Option(metavar="K,...", help="Labelled call sources per class.")] = "0,1,5",
    episodes: Annotated[int, Option(metavar="N", help="Draws of the support for each K.")] = 20,
    split: Annotated[str, Option(metavar="dev|test", help="The calls to score.")] = "test",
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
        from ..report.fewshot import check_few_shot_folder
        from ..training.fewshot import MEASURES

        if not all(k.isdecimal() for k in items(shots)):
            raise UsageError(f'--shots is "{shots}"; use whole numbers with commas between, such as 0,1,5')
        check_few_shot_folder(out)
        result = rc.few_shot(
            release,
            items(features),
            shots=[int(k) for k in items(shots)],
            episodes=episodes,
            split=split,
            speech_model=speech_model,
            by_language=by_language,
            call_share=call_share,
            seed=seed,
            cache=cache,
            jobs=jobs,
            **filters(where),
        )
        output.take(result, "episodes", "curve", "n_bonafide", "n_spoof", "simulated")
        output.wrote(*rc.write_few_shot(result, out))
        table = result.curve[["features", "shots", "episodes"]].copy()
        for measure, title in zip(MEASURES, ("EER %", "balanced accuracy %"), strict=True):
            cells = 100 * result.curve[[f"{measure}_{name}" for name in ("mean", "std", "min", "max")]].to_numpy()
            table[title] = [
                f"{mean:.1f} ± {std:.1f} ({low:.1f} to {high:.1f})" if std > 0 else f"{mean:.1f}"
                for mean, std, low, high in cells
            ]
        scored = f"{result.n_bonafide:,} bona fide and {result.n_spoof:,} spoof {'simulated ' * result.simulated}calls"
        output.table(table, f"{split}: {scored}; mean ± standard deviation (range) over episodes")


def _refuse_others(context: typer.Context, kind: str, allowed: set[str]) -> None:
    for option in context.command.params:
        given = context.params[str(option.name)]
        if option.name not in allowed and given not in (option.default, ()):
            raise UsageError(f"{option.opts[0]} does not apply to {kind}; leave it out")
