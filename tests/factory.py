"""Small corpora of synthetic speech, made without the product's own effects."""

import csv
from pathlib import Path

import numpy as np
import soundfile

RATE = 16_000
RECIPE = 'name = "fixture"\nlicense = "cc0-1.0"\nsimulated = true\n'
CONDITIONS = [
    ("ota", "handset", "off"),
    ("ota", "handset", "on"),
    ("ota", "speakerphone", "off"),
    ("ota", "speakerphone", "on"),
    ("ltm", "", "not_available"),
]
ROUTES = {"train": ["oppo->samsung"], "dev": ["oppo->samsung"], "test": ["samsung->iphone", "iphone->vivo"]}


def voice(seed, seconds=2.0, brightness=1.0):
    """Syllables of harmonics, each with a pitch glide and a formant of its own."""
    rng, parts = np.random.default_rng(seed), [np.zeros(800)]
    while sum(map(len, parts)) < seconds * RATE:
        length = int(rng.uniform(0.12, 0.22) * RATE)
        pitch = rng.uniform(95, 260) * np.linspace(1, rng.uniform(0.8, 1.25), length)
        harmonics = np.arange(1, 22)[:, None]
        gains = (
            1 + 3 * np.exp(-(((harmonics * pitch[0] - rng.uniform(400, 2400)) / 300) ** 2))
        ) / harmonics**brightness
        waves = np.sin((harmonics * 2 * np.pi * np.cumsum(pitch) / RATE).astype("f4"))
        parts += [(gains * waves).sum(axis=0) * np.hanning(length) ** 0.4, np.zeros(int(rng.uniform(0, 400)))]
    samples = np.concatenate(parts)[: int(seconds * RATE)]
    return 0.5 * samples / np.abs(samples).max() + 1e-3 * rng.standard_normal(len(samples))


def over_a_line(samples, seed=0, lead_s=0.2):
    rng = np.random.default_rng(seed)
    padded = np.concatenate([np.zeros(int(lead_s * RATE)), samples, np.zeros(1600)])
    return 0.6 * np.convolve(padded, [0.3, 0.4, 0.3], "same") + 0.004 * rng.standard_normal(len(padded))


def write_audio(path, samples, rate=RATE, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)


def write_rows(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)


def read_rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def edit_rows(corpus, table, changes):
    """changes: {index among the rows: {column: value}}"""
    rows = read_rows(path := corpus / f"manifests/{table}.csv")
    for index, cells in changes.items():
        rows[index] |= cells
    write_rows(path, rows)
    return rows


def make_corpus(folder, splits=("train", "dev", "test"), per_split=8, conditions=CONDITIONS):
    sources, calls = [], []
    for number in range(len(splits) * per_split):
        name, split, spoof = f"s{number:02d}", splits[number // per_split], number % 2
        samples = voice(number, 1.8 + 0.1 * (number // 2 % 4), brightness=1.0 + 0.25 * spoof)
        write_audio(folder / f"digital/{name}.wav", samples)
        sources.append(
            {
                "source_id": name,
                "path": f"digital/{name}.wav",
                "label": "spoof" if spoof else "bonafide",
                "language": ("en", "zh")[number // 2 % 2],
                "generator": ("F5-TTS", "MaskGCT")[number // 4 % 2] if spoof else "",
                "speaker_id": f"voice{number // 2}",
                "text": f"sentence {number}",
                "split": split,
            }
        )
        for route in ROUTES[split]:
            for injection, mode, denoising in conditions:
                path = f"calls/take{len(calls):03d}.wav"
                write_audio(folder / path, over_a_line(samples, len(calls), 0.1 + 0.05 * (number // 2 % 4)))
                condition = {"route": route, "injection": injection, "mode": mode, "denoising": denoising}
                calls.append({"path": path, "source_id": name, **condition})
    write_rows(folder / "manifests/sources.csv", sources)
    write_rows(folder / "manifests/calls.csv", calls)
    (folder / "recipe.toml").write_text(RECIPE)
    return folder


def add_to_recipe(corpus, text):
    with open(corpus / "recipe.toml", "a", encoding="utf-8") as file:
        file.write(f"{text}\n")


def coded(findings, code):
    return [finding for finding in findings if finding.code == code]


def error_codes(result):
    return sorted(finding.code for finding in result.findings if finding.severity == "error")


def write_m4a(path, samples, rate=RATE, title="", codec="aac", format="mp4"):
    import av

    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", format=format) as container:
        container.metadata["title"] = title
        stream = container.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples.astype("f4")[None], "fltp", "mono")
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode()])


def release_files(folder):
    """The bytes of every file of a release that is not hidden."""
    files = [path for path in folder.rglob("*") if path.is_file() and ".build" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
