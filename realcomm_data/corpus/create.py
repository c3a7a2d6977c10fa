"""`init`: the files that a new corpus starts with."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ..files import PathLike, write_file
from ..findings import Result
from ..schema import bundled, columns
from .sheets import table_files

INTRODUCTION = """\
# This corpus's recipe. The commented settings are RealComm's design, and apply until you change them.
# To change one, remove its "# " and edit it.
"""


@dataclass(kw_only=True)
class Created(Result):
    files: list[Path]


def init_corpus(corpus: PathLike) -> Created:
    """Write a commented recipe and empty tables. Whatever exists already is left as it is."""
    folder = Path(corpus)
    contents = {}
    if not (folder / "recipe.toml").exists():
        defaults = bundled("recipes/realcomm.toml").read_text(encoding="utf-8").partition("\n\n")[2]
        commented = re.sub(r"(?m)^(?!name|license)(?=\w+ =)", "# ", defaults)
        name = json.dumps(folder.resolve().name, ensure_ascii=False)
        contents[folder / "recipe.toml"] = f"{INTRODUCTION}\n" + commented.replace('"call-corpus"', name)
    for kind in ("source", "call"):
        if not table_files(folder, kind):
            header = [column for column in columns(kind) if column not in ("caller", "receiver")]
            contents[folder / f"manifests/{kind}s.csv"] = ",".join(header) + "\n"
    for path, text in contents.items():
        write_file(path, text)
    return Created(files=list(contents))
