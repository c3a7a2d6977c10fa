"""A small release with a known answer: voices start with a hiss at 3 kHz; two generators lack it, Odd overdoes it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.signal
import xxhash

from realcomm_data.audio.decode import encode, to_int16
from realcomm_data.files import sha256
from realcomm_data.recipe import corpus_recipe
from realcomm_data.release.manifest import Manifest
from realcomm_data.release.shards import Shard, arrow_schema, write_shard

RATE = 16_000
BAND_GAINS = {None: 6, "Alpha": 1, "Beta": 0.8, "Odd": 40}
GROUPS = {"train": 12, "dev": 3, "test": 6}
CONDITIONS = {
    "train": [("iphone", "oppo", "ltm"), ("samsung", "iphone", "ota_handset")],
    "dev": [("samsung", "iphone", "ltm")],
    "test": [("vivo", "iphone", "ltm"), ("samsung", "iphone", "ota_handset")],
}


def planted_release(made_once):
    return made_once("planted", _write)


def voice(rng, generator):
    time = np.arange(rng.integers(6_000, 8_000)) / RATE
    pitch = rng.uniform(110, 190)
    buzz = sum(np.sin(2 * np.pi * pitch * number * time) / number for number in range(1, 6))
    noise = rng.normal(size=len(time))
    spectrum = np.fft.rfft(noise)
    spectrum[np.abs(np.fft.rfftfreq(len(time), 1 / RATE) - 3_000) < 700] *= BAND_GAINS[generator]
    return 0.05 * buzz + 0.002 * at_start(np.fft.irfft(spectrum, len(time)), noise)


def at_start(first, rest):
    """A difference that lasted the whole clip would be removed with the cepstral mean."""
    return np.r_[first[: len(rest) // 3], rest[len(rest) // 3 :]]


def _write(folder):
    rng, rows = np.random.default_rng(0), []
    # The calls' channel lifts that same band, so a detector that knows only digital speech calls them all bona fide.
    channel = scipy.signal.iirpeak(3_000, 2, fs=RATE)
    for split, groups in GROUPS.items():
        for number in range(groups):
            for generator in (None, ["Alpha", "Beta", "Odd"][number % 3]):
                name, samples = f"{split}{number:02}{generator or 'Human'}", voice(rng, generator)
                source = {"source_id": name, "group_id": f"{split}{number}", "split": split, "generator": generator}
                source |= {"label": int(generator is None), "language": ["en", "zh"][number % 2]}
                rows.append(source | {"id": name, "domain": "digital", "condition": "", "samples": samples})
                for caller, receiver, configuration in CONDITIONS[split]:
                    heard = at_start(samples + 8 * scipy.signal.lfilter(*channel, samples), samples)
                    heard += rng.normal(0, 1e-4, len(samples))
                    condition = f"{caller}_to_{receiver}-{configuration}"
                    call = {"id": f"{name}__{condition}", "domain": "call", "condition": condition}
                    call |= {"caller": caller, "receiver": receiver, "configuration": configuration}
                    rows.append(source | call | {"route": f"{caller}->{receiver}", "samples": heard / 2})
    table = pd.DataFrame(rows)
    table["samples"] = table["samples"].map(to_int16)
    table["duration_s"] = table["samples"].map(len) / RATE
    table["audio_digest"] = table["samples"].map(xxhash.xxh3_128_hexdigest)
    table["audio"] = table["id"] + ".flac"
    schema, shards = arrow_schema(RATE), []
    fields = pa.schema([("audio", pa.string()) if field.name == "audio" else field for field in schema])
    (folder / "data").mkdir(parents=True)
    for (split, domain, condition), part in table.groupby(["split", "domain", "condition"], sort=False):
        path = folder / f"data/{domain}-{split}-{len(shards):016x}.parquet"
        records = part.astype(object).where(part.notna() & (part.map(str) != ""), None).to_dict("records")
        write_shard(path, pa.Table.from_pylist(records, fields), map(encode, part["samples"]), schema)
        place = path.relative_to(folder).as_posix()
        shards.append(Shard(place, domain, split, condition or None, len(part), path.stat().st_size, sha256(path)))
    (folder / "release.json").write_text(Manifest(corpus_recipe(folder) | {"simulated": True}, shards, {}).to_json())
