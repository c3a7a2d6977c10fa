import pandas as pd
import pytest

import realcomm_data as rc
from realcomm_data.release.manifest import read_rows
from realcomm_data.training.fewshot import few_shot


def test_episodes_draw_k_sources_a_class_away_from_the_scored_groups_and_learn_the_channel(planted, cli, tmp_path):
    options = [
        "--features",
        "prosody",
        "--episodes",
        4,
        "--where",
        "generator=Alpha,Beta",
        "--where",
        "configuration=ltm",
    ]
    result = cli("few-shot", planted, "--out", tmp_path, *options, "--json")
    assert (result.json["n_bonafide"], result.json["n_spoof"]) == (6, 4)
    sources = read_rows(planted).set_index("id")
    episodes = pd.read_csv(tmp_path / "episodes.csv", keep_default_na=False)
    assert episodes["shots"].tolist() == [0, 1, 1, 1, 1, 5, 5, 5, 5]
    assert episodes["support"].is_unique
    for episode in episodes[1:].itertuples():
        support = sources.loc[episode.support.split()]
        assert support["label"].value_counts().to_dict() == {"bonafide": episode.shots, "spoof": episode.shots}
        assert not set(support["group_id"]) & set(sources["group_id"][sources["split"] == "test"])
    curve = pd.read_csv(tmp_path / "curve.csv").set_index("shots")
    assert curve["balanced_accuracy_std"][1] == pytest.approx(episodes["balanced_accuracy"][1:5].std())
    assert curve["balanced_accuracy_mean"][0] <= 0.6 < 0.85 < curve["balanced_accuracy_mean"][5]
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"shots": [13]}, "12 spoof sources"), ({"shots": [-1]}, "whole numbers"), ({"split": "train"}, "dev or test")],
)
def test_impossible_episodes_are_refused(planted, options, words):
    with pytest.raises(rc.UsageError, match=words):
        few_shot(planted, **options)
