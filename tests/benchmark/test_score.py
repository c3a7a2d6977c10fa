import json

import numpy as np
import pandas as pd
import pytest

import realcomm_data as rc
from realcomm_data.benchmark.scorefile import read_scores

LENGTH = 4000
SOURCE = """
import numpy as np
def loudness(clips):
    print("a chatty detector")
    return np.abs(clips).mean(axis=1)
"""


def loudness(clips):
    return np.abs(clips).mean(axis=1)


def expected(release, split="test", length=64_600, **options):
    return {row["id"]: np.abs(row["audio"]).mean() for row in rc.load(release, "all", split, length=length, **options)}


def written(path):
    return read_scores(path).iloc[:, 0].to_dict()


class Interrupted:
    def __init__(self, batches=np.inf, gain=1):
        self.left, self.gain, self.seen = batches, gain, 0

    def __call__(self, clips):
        if not self.left:
            raise KeyboardInterrupt
        self.left, self.seen = self.left - 1, self.seen + len(clips)
        return self.gain * loudness(clips)


def test_from_a_callable_to_a_table(cli, release, tmp_path):
    (tmp_path / "json.py").write_text(SOURCE)
    out = tmp_path / "mine.txt"
    done = cli("score", release, f"{tmp_path}/json.py:loudness", "--out", out, "--split", "dev,test", "--json").json
    assert written(out) == pytest.approx(expected(release, ["dev", "test"]))
    assert done["run"]["input"] == {"sample_rate": 16_000, "length": 64_600, "crop": "start", "pad": "repeat"}
    assert sorted(path.name for path in tmp_path.glob("*mine*")) == ["mine.txt", "mine.txt.json"]
    answer = cli("evaluate", release, out, "--json").json
    assert answer["runs"]["mine"]["model"]["name"] == "json:loudness"
    assert {row["fixed_on"] for row in answer["decisions"]} == {"dev", None}
    assert "scores-stale" not in {finding["code"] for finding in answer["findings"]}

    record = json.loads((tmp_path / "mine.txt.json").read_text())
    record["run"]["audio_digest"] = "of an earlier build"
    (tmp_path / "mine.txt.json").write_text(json.dumps(record))
    assert "scores-stale" in {finding.code for finding in rc.evaluate(release, out, resamples=0).findings}


def test_the_input_protocol(release):
    zeros = rc.score(release, loudness, length=64_000, pad="zeros", sample_rate=8000)
    assert zeros.scores.to_dict() == pytest.approx(expected(release, length=64_000, pad="zeros", sample_rate=8000))

    def seconds(clips, sample_rate, languages):
        return [len(clip) / sample_rate + (language == "zh") for clip, language in zip(clips, languages, strict=True)]

    rows = rc.load(release, "all", "test").metadata
    whole = rc.score(release, seconds, length="whole").scores
    assert whole.tolist() == pytest.approx((rows["duration_s"] + (rows["language"] == "zh")).tolist(), abs=1e-3)


def test_logits_need_their_class(release):
    def logits(clips):
        return np.column_stack([3 * loudness(clips), loudness(clips)])

    with pytest.raises(rc.UsageError, match="--bonafide-class"):
        rc.score(release, logits)
    assert (rc.score(release, logits, bonafide_class=0).scores / 2).to_dict() == pytest.approx(expected(release))
    with pytest.raises(rc.UsageError, match="a score for each"):
        rc.score(release, np.std)


@pytest.mark.parametrize("gain", [1, 2])
def test_resuming_keeps_only_what_the_detector_still_gives(release, tmp_path, gain):
    out, truth = tmp_path / "scores.txt", expected(release)
    with pytest.raises(KeyboardInterrupt):
        rc.score(release, Interrupted(batches=3), out, batch_size=4)
    assert not out.exists()
    (journal,) = tmp_path.glob(".*/*.jsonl")
    journal.write_text(journal.read_text() + "[[12, 0.")
    result = rc.score(release, detector := Interrupted(gain=gain), out, batch_size=4)
    assert result.resumed == (12 if gain == 1 else 0)
    assert (detector.seen < len(truth)) == (gain == 1)
    assert written(out) == pytest.approx({name: gain * value for name, value in truth.items()})


@pytest.mark.parametrize("fault", ["raise", "nan"])
def test_a_failing_clip_is_named_and_nothing_is_written(release, tmp_path, fault):
    truth = expected(release)
    loudest = max(truth, key=truth.get)

    def fragile(clips):
        hit = loudness(clips) >= truth[loudest] * (1 - 1e-6)
        if hit.any() and fault == "raise":
            raise RuntimeError("too loud")
        return np.where(hit, np.nan, 0)

    with pytest.raises(rc.DataError) as failed:
        rc.score(release, fragile, tmp_path / "scores.txt")
    assert [(finding.code, finding.ids) for finding in failed.value.findings] == [("detector-failed", (loudest,))]
    assert not (tmp_path / "scores.txt").exists()


def test_other_files_and_other_runs_are_kept(release, tmp_path):
    (mine := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(rc.UsageError, match="did not write it"):
        rc.score(release, loudness, mine, overwrite=True)
    assert mine.read_text() == "mine"
    for _ in range(2):
        rc.score(release, loudness, out := tmp_path / "scores.csv", length=LENGTH)
    with pytest.raises(rc.UsageError, match="--overwrite"):
        rc.score(release, loudness, out)
    rc.score(release, loudness, out, overwrite=True)
    assert written(out) == pytest.approx(expected(release))


@pytest.mark.parametrize("detector", ["missing.onnx", "missing.py:run", "no_such_module:run", "math:pi", "README"])
def test_a_wrong_detector_is_wrong_usage(cli, release, tmp_path, detector):
    assert cli("score", release, detector, "--out", tmp_path / "scores.txt").exit_code == 2


def test_a_trained_model_on_a_fold(cli, release, tmp_path):
    rows = rc.load(release, "all", "all").metadata.query("split != 'test'")
    fold = pd.DataFrame({"fold": "held", "id": rows["id"], "role": rows["split"].replace("dev", "test")})
    fold.to_csv(folds := tmp_path / "folds.csv", index=False)
    model, out = tmp_path / "model.json", tmp_path / "scores.txt"
    assert cli("train", release, "--out", model, "--folds", folds, "--fold", "held").exit_code == 0
    assert cli("score", release, model, "--out", out, "--folds", folds, "--fold", "held").exit_code == 0
    assert set(written(out)) == set(fold["id"][fold["role"] == "test"])
    assert "Worst fold (call): held" in cli("evaluate", release, out, "--folds", folds).stdout


@pytest.mark.extended
def test_a_callable_and_a_torch_module_on_the_rig(small_release):
    torch = pytest.importorskip("torch")

    class Loudness(torch.nn.Module):
        def forward(self, clips):
            return torch.nn.functional.dropout(clips, training=self.training).abs().mean(dim=1, keepdim=True)

    truth = expected(small_release)
    for detector in (loudness, Loudness()):
        assert rc.score(small_release, detector).scores.to_dict() == pytest.approx(truth, rel=1e-4)


@pytest.mark.extended
@pytest.mark.parametrize("batch", ["batch", 5])
def test_onnx_on_the_rig(cli, small_release, tmp_path, batch):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 13]>
        loudness (float[{batch}, {LENGTH}] audio) => (float[{batch}] score) {{
            size = Abs(audio)
            score = ReduceMean <axes = [1], keepdims = 0> (size)
        }}""")
    onnx.save(model, path := tmp_path / "model.onnx")
    assert cli("score", small_release, path, "--out", tmp_path / "scores.txt").exit_code == 0
    assert written(tmp_path / "scores.txt") == pytest.approx(expected(small_release, length=LENGTH), rel=1e-4)
    with pytest.raises(rc.UsageError, match="exactly 4,000 samples"):
        rc.score(small_release, path, length=64_600)


@pytest.mark.extended
def test_transformers_on_the_rig(small_release, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 16}
    sizes |= {"conv_dim": [8], "conv_stride": [200], "conv_kernel": [400], "initializer_range": 0.5}
    extractor = transformers.Wav2Vec2FeatureExtractor()

    def saved(name, kind=transformers.Wav2Vec2ForSequenceClassification, **config):
        torch.manual_seed(0)
        model = kind(transformers.Wav2Vec2Config(**sizes, **config)).eval()
        for part in (model, extractor):
            part.save_pretrained(tmp_path / name)
        return model

    model = saved("named", id2label={0: "real", 1: "fake"})
    scores = rc.score(small_release, tmp_path / "named", length=LENGTH).scores
    clips = rc.load(small_release, "all", "test", length=LENGTH)
    assert len(scores) == len(clips)
    for row in (clips[0], clips[len(clips) - 1]):
        real, fake = model(**extractor(row["audio"], sampling_rate=16_000, return_tensors="pt")).logits[0].tolist()
        assert scores[row["id"]] == pytest.approx(real - fake, abs=1e-3)

    saved("unnamed")
    with pytest.raises(rc.UsageError, match="LABEL_0, LABEL_1; say which is bona fide"):
        rc.score(small_release, tmp_path / "unnamed")
    other = rc.score(small_release, tmp_path / "unnamed", length=LENGTH, config="digital", bonafide_class="LABEL_1")
    assert other.scores.to_dict() == pytest.approx((-scores[other.scores.index]).to_dict(), abs=1e-3)

    saved("headless", transformers.Wav2Vec2Model)
    with pytest.raises(rc.UsageError, match="would score at random"):
        rc.score(small_release, tmp_path / "headless")

    (tmp_path / "named/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModelForAudioClassification": "own.M"}}
    (tmp_path / "named/config.json").write_text(json.dumps(own))
    with pytest.raises(rc.UsageError, match="no code of its own"):
        rc.score(small_release, tmp_path / "named")
    assert not (tmp_path / "ran").exists()
