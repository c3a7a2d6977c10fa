"""The dataset card, generated from the rows that a release holds."""

import re
from typing import Any

import jinja2
import pandas as pd
import yaml

from ..randomness import digest
from ..schema import SPLITS, columns
from .manifest import CONFIGS, Manifest
from .shards import features

SIZES = {10**3: "n<1K", 10**4: "1K<n<10K", 10**5: "10K<n<100K", 10**6: "100K<n<1M", 10**7: "1M<n<10M"}


def render_card(manifest: Manifest, rows: pd.DataFrame) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"text": _text, "table": _table}
    rows = rows.assign(split=pd.Categorical(rows["split"], SPLITS))
    calls, configs = rows[rows["domain"] == "call"], _configs(manifest)
    described = {name: column["description"] for name, column in columns("row").items()}
    described |= dict.fromkeys(manifest.recipe["release"]["columns"], "From the corpus's own tables.")
    body = environment.get_template("card.md.jinja").render(
        recipe=manifest.recipe,
        audit=manifest.audit,
        config=configs[0]["config_name"],
        split=manifest.splits(configs[0]["config_name"])[-1],
        composition=_composition(rows),
        generators=_by_split(
            rows[rows["domain"] == "digital"].fillna({"generator": "(bona fide)"}), "language", "generator"
        ),
        conditions=_by_split(calls, "route", "configuration", "denoising") if len(calls) else None,
        columns=pd.DataFrame(described.items(), columns=["column", "meaning"]),
        shortcuts=pd.DataFrame(manifest.audit.get("shortcuts", [])),
        fence="`" * max(3, 1 + max(map(len, re.findall("`*", manifest.recipe["card"]["citation"])))),
    )
    header = yaml.safe_dump(_header(manifest, rows, configs), sort_keys=False, allow_unicode=True, width=1000)
    return f"---\n{header}---\n\n{body}\n"


def listed_files(card: str) -> set[str]:
    """The shards that a card makes `load_dataset` read."""
    header = next(yaml.safe_load_all(card.partition("\n---")[0]))
    return {path for config in header["configs"] for files in config["data_files"] for path in files["path"]}


def _configs(manifest: Manifest) -> list[dict[str, Any]]:
    configs: list[dict[str, Any]] = [
        {
            "config_name": name,
            # `load_dataset` keys its cache on this header, not on the files.
            "description": f"Content {digest([shard.sha256 for shard in manifest.select(name)])}",
            "data_files": [
                {"split": split, "path": [shard.path for shard in manifest.select(name, split)]}
                for split in manifest.splits(name)
            ],
        }
        for name in CONFIGS
        if manifest.select(name)
    ]
    configs[0]["default"] = True
    return configs


def _header(manifest: Manifest, rows: pd.DataFrame, configs: list[dict[str, Any]]) -> dict[str, Any]:
    recipe = manifest.recipe

    def dtype(feature: dict[str, Any]) -> Any:
        if feature["_type"] == "ClassLabel":
            return {"class_label": {"names": {str(i): name for i, name in enumerate(feature["names"])}}}
        return feature.get("dtype") or {"audio": {"sampling_rate": feature["sampling_rate"]}}

    described = features(manifest.sample_rate, recipe["release"]["columns"])
    return {
        "pretty_name": recipe["name"],
        **({"license": recipe["license"].lower()} if recipe["license"] else {}),
        "language": sorted(code for code in set(rows["language"]) if re.fullmatch("[a-z]{2,3}", code)),
        "task_categories": ["audio-classification"],
        "tags": ["audio", "deepfake-detection", "anti-spoofing", "telephony", *["simulated"] * recipe["simulated"]],
        "size_categories": [next((name for limit, name in SIZES.items() if len(rows) < limit), "10M<n<100M")],
        "configs": configs,
        "dataset_info": [
            {
                "config_name": config["config_name"],
                "features": [{"name": name, "dtype": dtype(feature)} for name, feature in described.items()],
            }
            for config in configs
        ],
    }


def _composition(rows: pd.DataFrame) -> pd.DataFrame:
    by = rows.assign(bonafide=rows["label"] == "bonafide", spoof=rows["label"] == "spoof").groupby(["split", "domain"])
    return by.agg(
        rows=("id", "size"),
        bonafide=("bonafide", "sum"),
        spoof=("spoof", "sum"),
        sources=("source_id", "nunique"),
        groups=("group_id", "nunique"),
        conditions=("condition", "nunique"),
        hours=("duration_s", lambda seconds: f"{seconds.sum() / 3600:.2f}"),
    ).reset_index()


def _by_split(rows: pd.DataFrame, *by: str) -> pd.DataFrame:
    return rows.groupby([*by, "split"]).size().unstack(fill_value=0).reset_index()


def _text(value: object) -> str:
    """Markdown that shows `value` as it is."""
    text = re.sub(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(value).split()))
    return text.replace("&", "&amp;").replace("<", "&lt;")


def _table(table: pd.DataFrame) -> str:
    lines = [map(_text, table.columns), ["---"] * table.shape[1]]
    lines += [[f"{c:,}" if isinstance(c, int) else _text(c) for c in row] for row in table.itertuples(index=False)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
