"""The stored corpus and release are of format version 1. Every later version must open them: never remake them."""

import io
import shutil
from pathlib import Path

import datasets
import numpy as np
import soundfile

import realcomm_data as rc

STORED = Path(__file__).parents[1] / "fixtures/format-1"


def test_the_stored_release_opens_whole(tmp_path):
    assert rc.run_audit(STORED / "release", jobs=1).ok
    stock = datasets.load_dataset(str(STORED / "release"), "all", cache_dir=str(tmp_path))
    corpus = rc.validate_corpus(STORED / "corpus")
    files = {row.id: row.file for table in (corpus.sources, corpus.calls) for row in table.itertuples()}
    for split, rows in stock.cast_column("audio", datasets.Audio(decode=False)).items():
        for theirs, ours in zip(rows, rc.load(STORED / "release", "all", split=split), strict=True):
            original = soundfile.read(files.pop(ours["id"]), dtype="float32")[0]
            assert np.array_equal(ours["audio"], original)
            assert np.array_equal(soundfile.read(io.BytesIO(theirs["audio"]["bytes"]))[0], original)
    assert not files


def test_the_stored_corpus_builds_over_its_release_with_the_same_splits(tmp_path):
    copy = shutil.copytree(STORED, tmp_path / "copy")
    rc.build_release(copy / "corpus", copy / "release", jobs=1)
    columns = ["id", "group_id", "label", "audio_digest"]
    for split in ("train", "dev", "test"):
        old, new = (rc.load(folder / "release", "all", split=split).metadata[columns] for folder in (STORED, copy))
        assert old.equals(new)
