"""Changed copies of a release, and its rows as `datasets` and soundfile read them."""

import io
from dataclasses import replace

import pyarrow.parquet as pq
import soundfile

from realcomm_data.audio.decode import encode
from realcomm_data.files import sha256, write_file
from realcomm_data.recipe import overlay
from realcomm_data.release.card import render_card
from realcomm_data.release.manifest import read_manifest, read_rows
from realcomm_data.release.shards import write_shard


def changed(release, out, keep=lambda shard: True, edit=None, **recipe):
    """A copy with a licence, the shards to `keep`, `edit` applied to each shard's DataFrame, and another recipe."""
    manifest, shards = read_manifest(release), []
    ending = recipe.get("audio", {}).get("format")
    for shard in filter(keep, manifest.shards):
        write_file(path := out / shard.path, (release / shard.path).read_bytes())
        if edit or ending:
            table = pq.read_table(path)
            clips = [cell["bytes"] for cell in table["audio"].to_pylist()]
            clips = [encode(samples_of(clip, "int16"), format=ending) for clip in clips] if ending else clips
            rows = table.drop_columns("audio")
            rows = rows.from_pandas(edit(rows.to_pandas()), rows.schema, preserve_index=False) if edit else rows
            names = [f"{name}.{ending or 'flac'}" for name in rows["id"].to_pylist()]
            write_shard(path, rows.append_column("audio", [names]), clips, table.schema)
        shards.append(replace(shard, bytes=path.stat().st_size, sha256=sha256(path)))
    manifest = replace(manifest, shards=shards, recipe=overlay(manifest.recipe, {"license": "cc-by-4.0", **recipe}))
    write_file(out / "release.json", manifest.to_json())
    write_file(out / "README.md", render_card(manifest, read_rows(out, shards)))
    return out


def samples_of(file, dtype="float32"):
    return soundfile.read(io.BytesIO(file), dtype=dtype)[0]


def stock_rows(name, config, split, **options):
    import datasets

    rows = datasets.load_dataset(str(name), config, split=split, **options)
    return rows.cast_column("audio", datasets.Audio(decode=False)).to_list()


def flip_a_byte(path, position=2000):
    data = bytearray(path.read_bytes())
    data[position] ^= 0x10
    path.write_bytes(data)
