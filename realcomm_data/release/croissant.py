"""Croissant 1.0 metadata (MLCommons) for a release's shards."""

from typing import Any

from ..schema import columns
from .manifest import Manifest
from .shards import Shard, features

PARQUET = "application/x-parquet"
DATA_TYPES = {"string": "sc:Text", "float64": "sc:Float", "int64": "sc:Integer"}
TERMS = (
    "citeAs column equivalentProperty extract field fileObject fileProperty fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: f"cr:{term}" for term in TERMS.split()},
}


def croissant(manifest: Manifest, shards: list[Shard], description: str) -> dict[str, Any]:
    """One record set for each domain and split. Addresses are relative to a folder that holds `data/`."""
    recipe = manifest.recipe
    parts = list(dict.fromkeys(f"{shard.domain}-{shard.split}" for shard in shards))
    files = [
        {
            "@type": "cr:FileObject",
            "@id": shard.path,
            "contentUrl": shard.path,
            "contentSize": f"{shard.bytes} B",
            "encodingFormat": PARQUET,
            "sha256": shard.sha256,
        }
        for shard in shards
    ]
    sets = [
        {
            "@type": "cr:FileSet",
            "@id": f"{part}-shards",
            "encodingFormat": PARQUET,
            "includes": f"data/{part}-*.parquet",
        }
        for part in parts
    ]
    optional = {"license": recipe["license"], "citeAs": recipe["card"]["citation"]}
    return {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": recipe["name"],
        "description": description,
        "inLanguage": recipe["languages"],
        **{key: value for key, value in optional.items() if value},
        "distribution": files + sets,
        "recordSet": [{"@type": "cr:RecordSet", "@id": part, "field": _fields(manifest, part)} for part in parts],
    }


def _fields(manifest: Manifest, part: str) -> list[dict[str, Any]]:
    return [
        {
            "@type": "cr:Field",
            "@id": f"{part}/{name}",
            "description": columns("row").get(name, {}).get("description", "A column of the corpus's own tables."),
            "dataType": "sc:AudioObject" if name == "audio" else DATA_TYPES[feature.get("dtype", "int64")],
            "source": {"fileSet": {"@id": f"{part}-shards"}, "extract": {"column": name}},
        }
        for name, feature in features(manifest.sample_rate, manifest.recipe["release"]["columns"]).items()
    ]
