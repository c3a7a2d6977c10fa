"""`export_release`: a release as files on disk, in the layout that another tool reads."""

import errno
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import yaml

from ..arguments import require_choice
from ..audio.decode import encode
from ..files import UNFINISHED, PathLike, exclusive, write_file
from ..findings import DataError, Result, UsageError, some, stop_on_errors
from ..progress import progress
from ..randomness import digest
from .croissant import croissant
from .formats import FORMATS, Format
from .loader import chosen_splits, open_release
from .manifest import CARD, CONFIGS
from .reader import Reader
from .shards import Shard, damaged
from .verify import verify_shards

FORMAT_NAMES = (*FORMATS, "croissant")
FILE_NAME = re.compile(r"[^\s/\\.\0][^\s/\\\0]*")


@dataclass(kw_only=True)
class Export(Result):
    folder: Path
    clips: dict[str, int]  # by split
    listings: list[str]  # the files that are not audio, relative to the folder


def export_release(
    release: PathLike,
    format: str,
    out: PathLike,
    *,
    config: str = "call",
    split: str = "all",
    revision: str | None = None,
) -> Export:
    """Write a release, local or on the Hub, into the new or empty folder `out`, with the splits kept apart."""
    require_choice("format", format, FORMAT_NAMES)
    require_choice("config", config, CONFIGS)
    reader = open_release(release, revision)
    manifest, out = reader.manifest, Path(out).expanduser().resolve()
    by_split = {name: manifest.select(config, name) for name in chosen_splits(manifest, config, split)}
    shards = [shard for part in by_split.values() for shard in part]
    recipe = manifest.recipe
    notice = " ".join(
        [
            f"{recipe['name']}: speech for audio-deepfake detection, exported from the config {config}.",
            *["The calls are simulated: they did not go over a real network."] * recipe["simulated"],
            f"Licence: {recipe['license'] or 'none given'}.",
        ]
    )
    with _filling(out) as scratch:
        stop_on_errors(verify_shards(shards, reader.fetch))
        listings: dict[str, str | bytes] = {"README.txt": notice + "\n"}
        if format == "croissant":
            (scratch / "data").mkdir()
            for shard in progress("Copying", len(shards), "shard", shards):
                shutil.copyfile(reader.fetch(shard), scratch / shard.path)
            described = croissant(manifest, shards, f"{notice} {recipe['card']['description']}".strip())
            listings["croissant.json"] = json.dumps(described, indent=1, ensure_ascii=False) + "\n"
        else:
            for name, part in by_split.items():
                listings |= _write_split(reader, part, FORMATS[format], name, scratch, out)
        if format == "audiofolder":
            listings[CARD] = _audiofolder_card(by_split)
        for name, content in listings.items():
            write_file(scratch / name, content)
    clips = {name: sum(shard.rows for shard in part) for name, part in by_split.items()}
    return Export(folder=out, clips=clips, listings=sorted(listings))


def _write_split(
    reader: Reader, shards: list[Shard], layout: Format, split: str, scratch: Path, out: Path
) -> dict[str, str | bytes]:
    stored, rate = reader.manifest.recipe["audio"]["format"], reader.manifest.sample_rate
    ending, folder = layout.audio_format or stored, layout.audio_folder(split)
    (scratch / folder).mkdir(parents=True)
    table = reader.rows(shards)
    rows = pa.Table.from_pandas(table, preserve_index=False).to_pylist()
    for (number, place), row in progress(f"Writing {split}", len(rows), items=zip(table.index, rows, strict=True)):
        if not FILE_NAME.fullmatch(row["id"]):
            raise DataError([damaged(reader.manifest.shards[number], f"has the id {row['id']!r}, which names no file")])
        audio: bytes | memoryview
        if ending == stored:
            audio = reader.file(number, place)
        else:
            audio = encode(reader.samples(number, place, 0, round(row["duration_s"] * rate)), rate, ending)
        name = f"{folder}/{row['id']}.{ending}"
        # Never over another clip, as where ids differ only in case and the file system ignores it.
        with (scratch / name).open("xb") as file:
            file.write(audio)
        row.update(path=str(out / name), sample_rate=rate)
    return dict(layout.listing(rows, split))


def _audiofolder_card(by_split: dict[str, list[Shard]]) -> str:
    """It keeps the name of `dev`, and its digest keeps `datasets` from serving another export out of its cache."""
    config = {
        "config_name": "default",
        "description": f"Content {digest([shard.sha256 for part in by_split.values() for shard in part])}",
        "data_files": [{"split": split, "path": f"{split}/**"} for split in by_split],
    }
    return f"---\n{yaml.safe_dump({'configs': [config]})}---\n"


@contextmanager
def _filling(out: Path) -> Iterator[Path]:
    """Yield a scratch folder whose contents move into `out` once the block has ended well."""

    def refuse_if_used() -> None:
        if out.is_file():
            raise UsageError(f"{out} is a file; give a new or empty folder")
        if others := sorted(path.name for path in out.glob("*") if path.name != UNFINISHED):
            raise UsageError(f"{out} already holds {some(others, 3)}; give a new or empty folder")

    refuse_if_used()
    existed, scratch = out.exists(), out / UNFINISHED / "export"
    with exclusive(scratch.parent):
        try:
            refuse_if_used()
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            yield scratch
            for path in list(scratch.iterdir()):
                path.rename(out / path.name)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            message = f"{out}: {error.strerror}, so nothing was exported; free some space, or choose another place"
            raise DataError.of("file-system", message) from error
        finally:
            shutil.rmtree(scratch.parent, ignore_errors=True)
            if not existed:
                with suppress(OSError):
                    out.rmdir()  # Succeeds only if the export failed.
