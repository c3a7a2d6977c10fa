import runpy
from pathlib import Path

import numpy as np
import pytest

import realcomm_data as rc
from realcomm_data.training.features import Features
from realcomm_data.training.model import load_model

pytestmark = pytest.mark.extended


def test_the_pytorch_example_adapts_a_network_to_the_calls(planted):
    pytest.importorskip("torch")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/adapt_pytorch.py"))
    table = example["experiment"](planted, epochs=16, length=6_000)
    calls = table[table["domain"] == "call"].set_index("system")["eer"]
    assert list(calls.index) == ["F", "A", "T", "A+T"]
    assert calls["T"] < calls["F"]


def test_a_data_loader_gives_the_same_epochs_with_any_number_of_workers(planted):
    torch = pytest.importorskip("torch")

    def epochs(**options):
        data = rc.mixture(planted, "A+T", length=2_000, crop="random")
        loader = torch.utils.data.DataLoader(data, batch_size=9, **options)
        return [data.set_epoch(epoch) or torch.cat([batch["audio"] for batch in loader]) for epoch in (0, 1)]

    alone, shared = epochs(), epochs(num_workers=2, persistent_workers=True)
    assert all(map(torch.equal, alone, shared))
    assert not torch.equal(*alone)


def test_an_embedding_is_the_pooled_middle_layer_of_wav2vec2(planted, tmp_path):
    transformers = pytest.importorskip("transformers")
    name = "facebook/wav2vec2-base-960h"
    samples = rc.load(planted, "digital", "dev")[0]["audio"]
    inputs = transformers.AutoFeatureExtractor.from_pretrained(name)(samples, sampling_rate=16_000, return_tensors="pt")
    network = transformers.AutoModel.from_pretrained(name).eval()
    states = network(**inputs, output_hidden_states=True).hidden_states[6][0].detach().numpy()
    np.testing.assert_allclose(
        Features.named("embedding", name)(samples)[0], [*states.mean(0), *states.std(0)], 0, 1e-4
    )

    rc.train(planted, tmp_path / "model.json", features="embedding", speech_model=name, generator=["Beta", None])
    test = rc.load(planted, "digital", "test", generator=["Beta", None])
    scores = load_model(tmp_path / "model.json")([*(row["audio"] for row in test), np.zeros(10, np.float32)])
    assert np.isfinite(scores).all()
    assert ((scores[:-1] > 0) == (test.metadata["label"] == "bonafide")).all()


def test_a_hubert_folder_works_until_its_weights_change(planted, tmp_path):
    transformers = pytest.importorskip("transformers")
    from realcomm_data.training.embeddings import _lower_half

    def save():
        sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
        transformers.HubertModel(transformers.HubertConfig(**sizes, conv_dim=[8] * 7)).save_pretrained(tmp_path)
        transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)

    save()
    detector = rc.train(planted, features="embedding", speech_model=tmp_path).detector
    assert np.isfinite(detector([np.random.default_rng(0).normal(size=25 * 16_000)])).all()
    save()
    _lower_half.cache_clear()
    with pytest.raises(rc.UsageError, match="has changed since training"):
        detector([np.zeros(4_000)])
