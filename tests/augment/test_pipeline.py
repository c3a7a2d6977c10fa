import ctypes.util
import json
import multiprocessing
import os
import pickle
from collections import Counter

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

import realcomm_data as rc
from realcomm_data.audio.decode import encode
from realcomm_data.augment import amr
from realcomm_data.augment.plans import OPERATIONS
from realcomm_data.recipe import read_toml
from realcomm_data.schema import bundled, load_schema

RATE = 16_000
CLIP = np.random.default_rng(0).normal(0, 0.1, RATE // 2).astype(np.float32)
AUGMENT = rc.Augment(seed=3)
EXITS = ("unchanged", "environment", "device", "file", "call")


def only(scenario):
    return {"scenarios": {name: int(name == scenario) for name in EXITS}}


def names(plan):
    return [step["operation"] for step in plan["steps"]]


@pytest.fixture(scope="module")
def plans():
    return [AUGMENT.draw(key) for key in range(4000)]


def test_scenarios_codecs_and_stages_have_their_shares(plans):
    recipe = AUGMENT.recipe
    shares = {name: times / len(plans) for name, times in Counter(plan["scenario"] for plan in plans).items()}
    assert shares == pytest.approx(recipe["scenarios"], abs=0.02)
    for scenario, chances in recipe["through"].items():
        chosen = [plan["steps"] for plan in plans if plan["scenario"] == scenario]
        for stage, chance in chances.items():
            assert np.mean([any(s["stage"] == stage for s in steps) for steps in chosen]) == pytest.approx(
                chance, abs=0.06
            )
    steps = [step for plan in plans for step in plan["steps"] if step["stage"] == "call"]
    codecs = Counter(step["name"] for step in steps if "name" in step)
    weights = {name: codec["weight"] for name, codec in recipe["call_codecs"].items() if codec["weight"]}
    assert {name: times / codecs.total() for name, times in codecs.items()} == pytest.approx(weights, abs=0.03)
    losses = [step["loss_rate"] for step in steps if "loss_rate" in step]
    assert len(losses) / codecs.total() == pytest.approx(0.4, abs=0.03)
    assert np.quantile(losses, [0, 0.5, 1]) == pytest.approx([0.005, 0.0325, 0.06], abs=0.003)


def test_plans_follow_the_papers_chain(plans):
    for plan in plans:
        stages = [step["stage"] for step in plan["steps"]]
        assert stages == sorted(stages, key=EXITS.index)
        assert (stages or ["unchanged"])[-1] == plan["scenario"]
        assert not {"file", "call"} <= set(stages)
        assert not {"response", "equaliser"} <= set(names(plan))
        call = [step["operation"] for step in plan["steps"] if step["stage"] == "call"]
        assert call == [name for name in ("bandwidth", "codec", "packet_loss") if name in call]
    assert {name for plan in plans for name in names(plan)} == set(OPERATIONS) - {"jitter"}
    rooms = {tuple(names(plan)) for plan in plans if plan["scenario"] == "environment"}
    assert rooms == {("reverb",), ("noise",), ("reverb", "noise")}


@given(st.text(), st.integers(0, 99), st.integers(0, 3000), st.sampled_from([8000, 11025, 16000, 22050, 48000, 96000]))
def test_a_stored_plan_gives_the_same_finite_samples(key, epoch, length, rate):
    plan = json.loads(json.dumps(AUGMENT.draw(key, epoch)))
    output = AUGMENT(CLIP[:length], rate, key=key, epoch=epoch)
    assert np.array_equal(output, AUGMENT.apply(plan, CLIP[:length], rate))
    assert (output.shape, output.dtype) == ((length,), np.float32)
    assert (np.abs(output) <= 1.00001).all()


def test_a_key_fixes_the_plan_and_nothing_else_does():
    first = rc.Augment(only("call"), seed=1)
    plan = first.draw("7", 2)
    assert plan == pickle.loads(pickle.dumps(first)).draw(np.int64(7), np.int64(2))
    others = [first.draw("8", 2), first.draw("7", 3), rc.Augment(only("call"), seed=2).draw("7", 2)]
    assert plan not in others


def test_turning_one_operation_off_leaves_the_rest(plans):
    without = rc.Augment({"call": {"bandwidth": {"p": 0}}}, seed=3)
    for key, plan in enumerate(plans[:100]):
        assert without.draw(key)["steps"] == [step for step in plan["steps"] if step["operation"] != "bandwidth"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_differ_without_a_key_and_agree_with_one():
    augment, context = rc.Augment(only("environment")), multiprocessing.get_context("fork")
    answers = context.SimpleQueue()
    for _ in range(2):
        worker = context.Process(target=lambda: answers.put((augment.draw(), augment.draw("a"))))
        worker.start()
        worker.join()
        assert worker.exitcode == 0
    (free, keyed), (other_free, other_keyed) = answers.get(), answers.get()
    assert free != other_free
    assert keyed == other_keyed == augment.draw("a")


def test_the_unchanged_exit_is_an_exact_copy():
    output = rc.Augment(only("unchanged"))(CLIP * 5, RATE)
    assert np.array_equal(output, CLIP * 5)


def test_other_shapes_and_types():
    pcm = np.rint(CLIP * 32768).astype(np.int16)
    augment = rc.Augment(only("call"))
    expected = augment(pcm / 32768, RATE, key="a")
    assert np.array_equal(augment(pcm, RATE, key="a"), expected)
    assert np.array_equal(augment((pcm / 32768).tolist(), RATE, key="a"), expected)
    assert np.array_equal(augment(np.stack([pcm, pcm], axis=1).T, RATE, key="a"), [expected, expected])


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.zeros((100, 2)), RATE, r"\(channels, samples\)"),
        (np.zeros(9, int), RATE, "pass floats"),
        ([0.0, np.nan], RATE, "NaN"),
        (CLIP, 16, "in Hz"),
    ],
)
def test_bad_samples_are_refused(samples, rate, message):
    with pytest.raises(rc.UsageError, match=message):
        AUGMENT(samples, rate)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("plan.json", "a plan is a dict"),
        ({"version": 2, "steps": []}, "version 2"),
        ({"steps": [{"operation": "revreb"}]}, "did you mean reverb"),
        ({"steps": [{"operation": "level"}]}, "gain_db"),
        ({"steps": [{"operation": "level", "gain_db": "loud"}]}, "gain_db"),
        ({"steps": [{"operation": "reverb", "rt60_s": 1e9, "direct_db": 0, "seed": 0}]}, "maximum of 5"),
        ({"steps": [{"operation": "codec", "name": "evs"}]}, "use mp3"),
        ({"steps": [{"operation": "codec", "name": "g726"}]}, "kbps"),
        ({"steps": [{"operation": "codec", "name": "g726", "kbps": 33}]}, "16, 24, 32 or 40"),
        ({"steps": [{"operation": "reverb", "file": "hall.wav"}]}, "rooms="),
    ],
)
def test_bad_plans_are_refused(plan, message):
    with pytest.raises((rc.UsageError, rc.DataError), match=message):
        AUGMENT.apply(plan, CLIP, RATE)


def test_the_bundled_recipes_fit_the_schema():
    Draft202012Validator.check_schema(load_schema("augment"))
    for name in ("augment", "augment-mobile"):
        Draft202012Validator(load_schema("augment")).validate(read_toml(bundled(f"recipes/{name}.toml")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("environment.revreb.p = 1", "did you mean reverb"),
        ("environment.noise.p = 60", "from 0 to 1"),
        ("environment.noise.p = nan", "use a number"),
        ("environment.noise.snr_db = [30, 5]", r"\[low, high\]"),
        ("environment.noise.snr_db = [5, 10, 20]", "one_of"),
        ('environment.noise.snr_db = "5-20"', "one_of"),
        ("call.packet_loss.loss_rate = 5", "maximum of 0.5"),
        ("call_codecs.g726.kbps = [16, 40]", "16, 24, 32 or 40"),
        ("call_codecs.evs.weight = 1", "evs is not a recipe key"),
        ("file.codec.p = 0", r"every operation of \[file\]"),
        ("[file_codecs]\nmp3.weight = 0\naac.weight = 0\nvorbis.weight = 0", "every codec"),
        ("[scenarios]\n" + "\n".join(f"{name} = 0" for name in EXITS), "every scenario"),
    ],
)
def test_bad_recipes_name_the_file_and_the_remedy(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(rc.DataError, match=f"mine.toml: .*{message}"):
        rc.Augment(tmp_path / "mine.toml")


def test_a_missing_codec_fails_at_once(monkeypatch):
    amr._library.cache_clear()
    monkeypatch.setattr(ctypes.util, "find_library", lambda name: None)
    with pytest.raises(rc.UsageError, match="apt-get install libopencore-amrnb0"):
        rc.Augment("mobile")
    monkeypatch.setattr("av.codecs_available", set())
    with pytest.raises(rc.UsageError, match="pip install"):
        rc.Augment()


@pytest.mark.extended
@pytest.mark.skipif(not os.environ.get("CI") and not ctypes.util.find_library("vo-amrwbenc"), reason="needs AMR")
def test_the_mobile_recipe_draws_amr():
    mobile = rc.Augment({"base": "mobile", **only("call")})
    codecs = [step["name"] for key in range(1000) for step in mobile.draw(key)["steps"] if "name" in step]
    assert [codecs.count(name) / 1000 for name in ("amr_nb", "amr_wb")] == pytest.approx([0.2, 0.4], abs=0.04)


def test_own_recordings_are_used_in_time_and_at_the_snr(tmp_path):
    hum = 0.1 * np.sin(2 * np.pi * 100 * np.arange(4800) / 48_000)
    echo = np.zeros(900)
    echo[[100, 800]] = 0.5, 0.25
    for name, samples, rate in (("noise/a/hum.wav", hum, 48_000), ("echoes/wall.wav", echo, RATE)):
        (tmp_path / name).parent.mkdir(parents=True)
        soundfile.write(tmp_path / name, samples, rate)
    (tmp_path / "mine.toml").write_text('folders = { rooms = "echoes", devices = "echoes" }')
    augment = rc.Augment(tmp_path / "mine.toml", noise=tmp_path / "noise")
    steps = {step["operation"]: step for key in range(50) for step in augment.draw(key)["steps"]}
    assert steps["noise"]["file"] == "a/hum.wav"
    added = augment.apply({"steps": [steps["noise"]]}, CLIP, RATE) - CLIP
    assert np.abs(np.fft.rfft(added, RATE)).argmax() == 100
    assert 10 * np.log10(CLIP @ CLIP / (added @ added)) == pytest.approx(steps["noise"]["snr_db"], abs=0.01)
    expected = np.convolve(CLIP, echo)[100 : 100 + len(CLIP)]
    for name in ("reverb", "response"):
        output = augment.apply({"steps": [steps[name]]}, CLIP, RATE)
        assert output == pytest.approx(expected * np.linalg.norm(CLIP) / np.linalg.norm(expected), abs=1e-5)


def test_faulty_folders_are_named(tmp_path):
    with pytest.raises(rc.UsageError, match="no audio files for rooms"):
        rc.Augment(rooms=tmp_path)
    soundfile.write(tmp_path / "mute.wav", np.zeros(99), RATE)
    with pytest.raises(rc.DataError, match=r"mute\.wav is silent"):
        rc.Augment(only("environment"), rooms=tmp_path, noise=tmp_path)(CLIP, RATE)


def test_with_transform_augments_digital_rows_only():
    import datasets

    augment, clip = rc.Augment(only("call")), np.rint(CLIP * 32768) / 32768
    audio = [{"bytes": encode(clip), "path": None}] * 3
    rows = datasets.Dataset.from_dict({"id": list("abc"), "domain": ["digital", "digital", "call"], "audio": audio})
    rows = rows.cast_column("audio", datasets.Audio(decode=False)).with_transform(augment.transform(epoch=2))
    assert np.array_equal(rows[1]["audio"]["array"], augment(clip, RATE, key="b", epoch=2))
    assert np.array_equal(rows[:3]["audio"][2]["array"], clip)
    assert list(rows["id"]) == list("abc")
    with pytest.raises(rc.UsageError, match='no "utterance"'):
        rows.with_transform(augment.transform(key="utterance"))[0]
    with pytest.raises(rc.UsageError, match='audio is "wav"'):
        rows.with_transform(augment.transform(audio="wav"))[0]


@pytest.mark.extended
def test_loader_workers_change_nothing_and_epochs_do():
    torch, datasets = pytest.importorskip("torch"), pytest.importorskip("datasets")
    pytest.importorskip("torchcodec")
    rows = datasets.Dataset.from_dict({"id": list("abcd"), "audio": [{"bytes": encode(CLIP), "path": None}] * 4})
    rows, augment = rows.cast_column("audio", datasets.Audio()), rc.Augment(only("call"))

    def read(workers, epoch):
        loader = torch.utils.data.DataLoader(rows.with_transform(augment.transform(epoch)), num_workers=workers)
        return [batch["audio"]["array"].numpy().tobytes() for batch in loader]

    assert read(0, 0) == read(2, 0)
    assert len({*read(2, 0), *read(2, 1)}) == 8


@pytest.mark.extended
def test_it_fits_an_audiomentations_chain():
    peer = pytest.importorskip("audiomentations")
    halve = rc.Augment(only("device") | {"through": {"device": {"environment": 0}}})
    for name, operation in halve.recipe["device"].items():
        operation.update({"p": 1, "gain_db": -6.0206} if name == "level" else {"p": 0})
    chain = peer.Compose([peer.PolarityInversion(p=1), peer.OneOf([halve]), peer.SomeOf(1, [halve])])
    assert chain(samples=CLIP, sample_rate=RATE) == pytest.approx(-CLIP / 4, abs=1e-5)
    assert "Augment(" in repr(chain)
