import io
import pickle
import shutil
import signal
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import soxr
from releases import changed, flip_a_byte, samples_of, stock_rows

import realcomm_data as rc
from realcomm_data.release import reader, shards
from realcomm_data.release.manifest import read_manifest


@pytest.fixture(scope="module")
def stock(release, tmp_path_factory):
    return stock_rows(release, "all", "test", cache_dir=tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def whole(stock):
    return {row["id"]: samples_of(row["audio"]["bytes"]) for row in stock}


def test_rows_are_those_of_load_dataset(release, stock, whole):
    clips = rc.load(release, "all", "test")
    assert len(clips) == len(stock)
    for ours, theirs in zip(clips, stock, strict=True):
        assert ours["audio"].dtype == np.float32
        assert np.array_equal(ours["audio"], whole[theirs["id"]])
        assert all(ours[name] == value for name, value in theirs.items() if value is not None and name != "audio")
    assert clips[-1]["id"] == stock[-1]["id"]
    assert list(clips.files()) == [row["audio"]["bytes"] for row in stock]
    with pytest.raises(IndexError):
        clips[len(clips)]


def test_wav_in_many_row_groups_gives_the_same_audio(release, whole, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "ROW_GROUP_BYTES", 100_000)
    wav = changed(release, tmp_path, lambda shard: shard.split == "test", audio={"format": "wav"})
    for length in (None, 1000):
        for row in rc.load(wav, "all", length=length):
            assert np.array_equal(row["audio"], whole[row["id"]][:length])


@pytest.mark.parametrize("beyond", [-1, 0, 1, 64_600])
def test_length_takes_the_start_and_pads(release, whole, beyond):
    name, samples = next(iter(whole.items()))
    length = len(samples) + beyond
    repeated, zeros = (rc.load(release, "all", ids=[name], length=length, pad=pad)[0] for pad in ("repeat", "zeros"))
    assert np.array_equal(repeated["audio"], np.tile(samples, 9)[:length])
    assert np.array_equal(zeros["audio"], np.pad(samples, (0, 70_000))[:length])


def test_random_crops_depend_on_seed_id_and_epoch_alone(release, whole):
    clips = rc.load(release, split="test", length=4000, crop="random")
    row = clips[3]
    assert row["audio"].tobytes() in whole[row["id"]].tobytes()
    assert np.array_equal(rc.load(release, ids=[row["id"]], length=4000, crop="random")[0]["audio"], row["audio"])
    assert not np.array_equal(
        rc.load(release, split="test", length=4000, crop="random", seed=1)[3]["audio"], row["audio"]
    )
    later = next(clips.batches(4, epoch=1))["audio"][3]
    clips.set_epoch(1)
    assert np.array_equal(clips[3]["audio"], later)
    assert np.array_equal(pickle.loads(pickle.dumps(clips))[3]["audio"], later)
    assert not np.array_equal(later, row["audio"])


@pytest.mark.parametrize("jobs", [1, 3])
def test_batches_keep_the_order(release, whole, jobs):
    clips = rc.load(release, "all", "test", length=9000)
    batches = list(clips.batches(5, jobs=jobs))
    assert [name for batch in batches for name in batch["id"]] == list(whole)
    assert np.array_equal(np.concatenate([batch["audio"] for batch in batches]), [row["audio"] for row in clips])
    assert len(list(clips.batches(len(clips) - 1, drop_last=True))) == 1
    assert np.array_equal(next(rc.load(release, "all", "test").batches(2))["audio"][1], list(whole.values())[1])


def test_shuffling_follows_seed_and_epoch(release):
    clips = rc.load(release, split="test", length=10, columns=["id"])

    def order(**options):
        return [name for batch in clips.batches(7, shuffle=True, **options) for name in batch["id"]]

    assert set(clips[0]) == {"id", "audio"}
    assert order(jobs=1) == order(jobs=2) != order(epoch=1) != order(seed=1)
    assert sorted(order()) == sorted(clips.metadata["id"])


@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({"label": "spoof"}, lambda row: row["label"] == 0),
        (
            {"denoising": ["on", None], "language": "en"},
            lambda r: r["denoising"] in ("on", None) and r["language"] == "en",
        ),
        ({"generator": None}, lambda row: row["label"] == 1),
        ({"audio_size": lambda size: size % 2 == 0}, lambda row: row["audio_size"] % 2 == 0),
    ],
)
def test_filters(release, stock, filters, passes):
    expected = [row["id"] for row in stock if passes(row)]
    assert [row["id"] for row in rc.load(release, "all", "test", **filters)] == expected
    assert rc.load(release, "all", "test").filter(**filters).metadata["id"].tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": None}, 'name a split: "train", "dev", "test"'),
        ({"split": "tst"}, "did you mean test"),
        ({"config": "calls"}, "did you mean call"),
        ({"label": 1}, "bonafide or spoof"),
        ({"langauge": "en"}, "did you mean language"),
        ({"label": "spoof", "generator": None}, "no row passes"),
        ({"ids": ["nobody"]}, "1 id not in"),
        ({"length": 4.0}, "whole number"),
        ({"crop": "random"}, "need a length"),
        ({"role": "train"}, "needs a fold"),
        ({"revision": "v1"}, "no revisions"),
    ],
)
def test_mistakes_are_named(release, options, message):
    with pytest.raises(rc.UsageError, match=message):
        rc.load(release, **{"split": "test", **options})


def test_a_fold_spans_splits_and_never_shares_a_row(release, tmp_path):
    rows = rc.load(release, split="all").metadata
    held = rows["language"] == "zh"
    table = rows[["id"]].assign(fold="zh", role=np.where(held, "test", "train"))
    table.to_csv(path := tmp_path / "folds.csv", sep=";", index=False)
    clips = rc.load(release, fold=(path, "zh"), role="test")
    assert clips.metadata["id"].tolist() == rows["id"][held].tolist()
    assert clips.metadata["split"].nunique() > 1
    table.assign(role="train").to_csv(path, sep=";", index=False, header=False, mode="a")
    with pytest.raises(rc.DataError, match="trains and tests on"):
        rc.load(release, fold=(path, "zh"), role="train")


@pytest.mark.parametrize("offset", [1600, -800])
def test_lead_ins_and_aligned_pairs_follow_the_offset(release, whole, tmp_path, offset):
    def edit(rows):
        return rows.assign(offset_s=np.where(rows["domain"] == "call", offset / 16_000, np.nan))

    shifted = changed(release, tmp_path, lambda shard: shard.split == "test", edit)
    for row in rc.load(shifted, trim_lead_in=True):
        assert np.array_equal(row["audio"], whole[row["id"]][max(offset, 0) :])
    for digital, call in rc.load(shifted).pairs():
        assert np.array_equal(digital["audio"], whole[call["source_id"]])
    for digital, call in rc.load(shifted).pairs(align=True):
        source, heard = whole[call["source_id"]][max(-offset, 0) :], whole[call["id"]][max(offset, 0) :]
        assert np.array_equal(digital["audio"], source[: len(heard)])
        assert np.array_equal(call["audio"], heard[: len(source)])
    digital, call = next(rc.load(shifted, length=3000, crop="random").pairs(align=True).batches(2))
    starts = [whole[side["id"][1]].tobytes().index(side["audio"][1].tobytes()) // 4 for side in (digital, call)]
    assert starts[1] - starts[0] == offset


def test_denoising_twins(release):
    calls = rc.load(release, split="all")
    rows = calls.metadata
    if not (twinned := rows[rows["id"].str.replace("-on$", "-off", regex=True).duplicated(keep=False)]).size:
        pytest.fail("the fixture has no call with denoising both off and on")
    lost = twinned["id"].iloc[0]
    calls = calls.take(rows["id"] != lost)
    expected = [name for name in twinned["id"] if name.rpartition("-")[0] != lost.rpartition("-")[0]]
    assert calls.denoising_matched().metadata["id"].tolist() == expected
    pairs = [(off["id"], on["id"]) for off, on in calls.denoising_pairs()]
    assert pairs == [(name, name.removesuffix("off") + "on") for name in expected if name.endswith("-off")]


def test_ctrl_c_inside_the_decoder_is_not_lost(release, monkeypatch):
    class Interrupted(io.BytesIO):
        def tell(self):
            signal.raise_signal(signal.SIGINT)
            return super().tell()

    monkeypatch.setattr("realcomm_data.release.reader.io", SimpleNamespace(BytesIO=Interrupted))
    monkeypatch.setattr("realcomm_data.release.reader.COMPILE_AFTER", 10**9)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            rc.load(release, split="test")[0]
    finally:
        signal.signal(signal.SIGINT, handler)


def test_resampling(release, whole):
    row = rc.load(release, split="test", sample_rate=8000, length=3000)[0]
    assert np.allclose(row["audio"], soxr.resample(whole[row["id"]], 16_000, 8000)[:3000])


@pytest.mark.parametrize("compile_after", [0, 10**9])
def test_damage_is_an_error_but_metadata_needs_no_audio(release, tmp_path, monkeypatch, compile_after):
    monkeypatch.setattr(reader, "COMPILE_AFTER", compile_after)
    copy = shutil.copytree(release, tmp_path / "release")
    first, second = read_manifest(copy).select("call", "test")[:2]
    flip_a_byte(copy / first.path, shards.audio_spans(copy, first)[0, 0] + 5000)
    clips = rc.load(copy, split="test")
    assert clips.metadata.equals(rc.load(release, split="test").metadata)
    with pytest.raises(rc.DataError, match=f"{first.path} has broken audio in row 1"):
        list(clips.batches(4))
    (copy / second.path).unlink()
    with pytest.raises(rc.DataError, match=second.path):
        clips[first.rows]


def test_memory_does_not_grow_with_the_rows_read(release, monkeypatch):
    monkeypatch.setattr(reader, "COMPILE_AFTER", 10**9)
    clips = rc.load(release, "all", "all", length=64_600)
    tracemalloc.start()
    total = sum(batch["audio"].nbytes for batch in clips.batches(2, jobs=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < total / 5


def test_loading_imports_no_heavy_library(release):
    code = f"import sys, realcomm_data as rc; rc.load({str(release)!r}, split='test')[0]; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"torch", "datasets", "numba", "huggingface_hub"} & set(imported)


@pytest.mark.extended
@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("start", ["spawn", "fork"])
def test_pytorch_workers_and_distributed_sampler(release, start):
    data = pytest.importorskip("torch.utils.data")
    clips = rc.load(release, "all", "test", length=4000, crop="random")
    samplers = [data.DistributedSampler(clips, num_replicas=2, rank=rank) for rank in (0, 1)]
    assert {*samplers[0], *samplers[1]} == set(range(len(clips)))
    workers = {"num_workers": 2, "multiprocessing_context": start, "persistent_workers": True}
    loader = data.DataLoader(clips, 4, sampler=samplers[0], **workers)
    for epoch in (0, 1):
        clips.set_epoch(epoch)
        samplers[0].set_epoch(epoch)
        audio = np.concatenate([batch["audio"].numpy() for batch in loader])
        assert np.array_equal(audio, [clips[index]["audio"] for index in samplers[0]])
