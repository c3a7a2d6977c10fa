import csv
import shutil

import numpy as np
import pandas as pd
import pytest
from factory import edit_rows
from releases import changed

import realcomm_data as rc
from realcomm_data.analysis import asr, dnsmos, speaker
from realcomm_data.audio.decode import read_audio

pytestmark = pytest.mark.extended


@pytest.fixture(scope="module")
def human(shared):
    """human(corpus): the texts and samples of its first utterances."""
    with (shared / "data/human/index.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["text"]]

    def first(corpus, count=1):
        chosen = [row for row in rows if row["corpus"].startswith(corpus)][:count]
        return [row["text"] for row in chosen], [read_audio(shared / "data/human" / row["file"]) for row in chosen]

    return first


@pytest.fixture(scope="module")
def whisper():
    pytest.importorskip("transformers")
    try:
        return asr.find_whisper("openai/whisper-tiny")
    except rc.UsageError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def tiny_wavlm(tmp_path_factory):
    """The default speaker model's architecture, with random weights."""
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.WavLMConfig(
        **sizes,
        conv_dim=[8] * 7,
        tdnn_dim=[16] * 5,
        xvector_output_dim=16,
        use_weighted_layer_sum=True,
        initializer_range=0.3,
    )
    folder = tmp_path_factory.mktemp("models") / "tiny-wavlm"
    transformers.WavLMForXVector(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("length", [9_011, 50_000, 144_160])
def test_dnsmos_equals_the_reference_wrapper(human, length):
    reference = pytest.importorskip("speechmos.dnsmos")
    samples = np.resize(human("LJSpeech")[1][0], length) + np.random.default_rng(0).normal(0, 0.003, length)
    expected = reference.run(samples.astype(np.float32), 16_000)
    assert dnsmos.dnsmos(samples) == pytest.approx(
        [expected[f"{name}_mos"] for name in ("sig", "bak", "ovrl")], abs=1e-4
    )


@pytest.mark.parametrize("seconds", [9.01, 9.99, 10, 11, 17, 18.5, 40, 130])
def test_dnsmos_takes_the_windows_that_the_wrapper_takes(seconds):
    reference = pytest.importorskip("speechmos.dnsmos")
    starts = []

    class Session:
        def run(self, _, inputs):
            starts.append(inputs["input_1"].flat[0])
            return [[[1, 1, 1]]]

    wrapper = object.__new__(reference.DNSMOS)
    wrapper.onnx_sess = wrapper.p808_onnx_sess = Session()
    wrapper.audio_melspec = lambda audio: np.zeros((1, 1))
    length = int(seconds * 16_000)
    wrapper(np.arange(length) // 16_000 / 256, 16_000, False)
    assert dnsmos._window_starts(length) == [start * 256 for start in starts[1::2]]


@pytest.mark.parametrize(
    ("text", "transcript", "language", "expected"),
    [
        ("Don’t stop, well-known friend!", " don't STOP wellknown  friend", "en", 0),
        ("It's 2 o'clock", "its two o'clock", "en", 2 / 3),
        ("one", "a b c", "en", 3),
        ("one two", "", "en", 1),
        ("中国，今日《有望》。", "中國 今日有望", "zh", 0),
        ("七月十四日", "7月14日", "zh", 3 / 5),
        ("……", "a", "zh", np.nan),
    ],
)
def test_error_rates_follow_seed_tts_eval(text, transcript, language, expected):
    pytest.importorskip("opencc")
    assert asr.error_rate(text, transcript, language) == pytest.approx(expected, nan_ok=True)


def test_word_error_rates_agree_with_jiwer():
    jiwer, rng = pytest.importorskip("jiwer"), np.random.default_rng(0)
    for _ in range(50):
        text, transcript = (" ".join(rng.choice(["a", "bb", "c"], rng.integers(1, 9))) for _ in range(2))
        assert asr.error_rate(text, transcript, "en") == pytest.approx(jiwer.wer(text, transcript))


@pytest.mark.parametrize(("corpus", "language", "most"), [("LJSpeech", "en", 0.2), ("AISHELL-1", "zh", 0.6)])
def test_whisper_hears_real_speech(whisper, human, corpus, language, most):
    (text,), clips = human(corpus)
    assert asr.error_rate(text, asr.transcribe(whisper, clips, language)[0], language) < most


def test_whisper_hears_what_comes_after_30_seconds(whisper, human):
    (first, last), (start, end) = human("LJSpeech", 2)
    (heard,) = asr.transcribe(whisper, [np.concatenate([np.resize(start, 30 * 16_000), end])], "en")
    assert asr.tokens(heard, "en")[-1] == asr.tokens(last, "en")[-1] not in asr.tokens(first, "en")


def test_rows_without_text_or_a_known_language_are_counted(whisper, release, tmp_path, monkeypatch):
    def edit(rows):
        return rows.assign(
            text=rows["text"].mask(rows["source_id"] == "s16"),
            language=rows["language"].mask(rows["source_id"] == "s17", "tlh"),
        )

    real = asr.transcribe

    def transcribe(model, clips, language):
        return real(model, clips, language) if language == "tlh" else ["Sentence 20."] * len(list(clips))

    monkeypatch.setattr(asr, "transcribe", transcribe)
    result = rc.analyze(changed(release, tmp_path / "release", edit=edit), "asr", asr_model="openai/whisper-tiny")
    assert {finding.code: finding.ids for finding in result.findings} == {"no-text": ("s16",), "asr-language": ("s17",)}
    expected = {"n": 8, "n_wer": 2, "n_cer": 4, "asr_unscored": 2, "wer": 0.25, "cer": 0.15}
    assert result.conditions.iloc[0][list(expected)].to_dict() == pytest.approx(expected)
    assert set(result.conditions["asr_model"]) == {whisper.name}


def test_similarity_is_the_cosine_of_the_models_embeddings(tiny_wavlm, corpus, release, tmp_path):
    import torch
    import transformers

    copy = shutil.copytree(corpus, tmp_path / "corpus")
    edit_rows(copy, "sources", {16: {"prompt_path": "digital/s00.wav"}})
    result = rc.analyze(release, "sim", speaker_model=tiny_wavlm, corpus=copy)
    network = transformers.WavLMForXVector.from_pretrained(tiny_wavlm)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(tiny_wavlm)
    table = result.recordings
    place = table.index[table["source_id"].eq("s16") & table["domain"].eq("call")][-1]
    clips = [result.clips[place]["audio"], *(read_audio(copy / f"digital/{name}.wav") for name in ("s00", "s16"))]
    call, *others = (
        network(extractor(clip, sampling_rate=16_000, return_tensors="pt").input_values).embeddings for clip in clips
    )
    expected = [torch.cosine_similarity(call, other).item() for other in others]
    assert abs(expected[0] - expected[1]) > 1e-4
    assert table.loc[place, ["sim_prompt", "sim_source"]].tolist() == pytest.approx(expected, abs=1e-5)
    assert set(table.dropna(subset="sim_prompt")["source_id"]) == {"s16"}
    assert result.models["sim"].startswith("tiny-wavlm@")

    without = rc.analyze(release, "sim", speaker_model=tiny_wavlm)
    assert [loss.column for loss in without.losses] == ["sim_source"]
    assert [finding.code for finding in without.findings] == ["no-prompt"]
    pd.testing.assert_series_equal(without.recordings["sim_source"], table["sim_source"])


def test_a_wrong_or_incomplete_model_is_refused(tiny_wavlm, tmp_path):
    from safetensors.torch import load_file, save_file

    with pytest.raises(rc.UsageError, match="is a WavLMForXVector"):
        asr.find_whisper(tiny_wavlm)
    with pytest.raises(rc.UsageError, match="cannot be loaded"):
        speaker.find_speaker_model(tmp_path)
    whole = speaker.find_speaker_model(tiny_wavlm)
    assert np.linalg.norm(speaker.voiceprint(whole, np.float32([0.1, -0.1]))) == pytest.approx(1, abs=1e-5)
    weights = shutil.copytree(tiny_wavlm, tmp_path / "tiny-wavlm") / "model.safetensors"
    save_file(
        {name: value for name, value in load_file(tiny_wavlm / weights.name).items() if "tdnn" not in name}, weights
    )
    headless = speaker.find_speaker_model(weights.parent)
    assert headless.name != whole.name
    with pytest.raises(rc.UsageError, match="lacks the weights tdnn"):
        speaker.voiceprint(headless, np.ones(16_000, np.float32))
