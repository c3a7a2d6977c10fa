import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import realcomm_data as rc
from realcomm_data import metrics
from realcomm_data.benchmark.bootstrap import GroupedScores, group_weights

tied_scores = st.lists(st.integers(-4, 4), min_size=1, max_size=15)


@pytest.mark.parametrize(
    ("bonafide", "spoof", "expected"),
    [
        ([2, 3], [0, 1], [0, 0, 1, 0.786963]),
        ([0, 1], [2, 3], [1, 1, 1, 2.229658]),
        ([1, 3, 4], [0, 2], [0.416667, 0.5, 1, 1.108498]),
        ([2, 1, -1, 3], [-2, 0, -3, 1.5], [0.25, 0.5, 0.975, 0.788453]),
    ],
)
def test_agrees_with_the_asvspoof5_scorer(bonafide, spoof, expected):
    measured = [metric(bonafide, spoof) for metric in (rc.eer, metrics.min_dcf, metrics.act_dcf, metrics.cllr)]
    assert measured == pytest.approx(expected, abs=1e-6)


def test_ties_cannot_be_split():
    ties = [0, 0], [0, 0]
    assert (rc.eer(*ties), metrics.eer_splitting_ties(*ties)) == (0.5, 1)
    assert [metric(*ties) for metric in (metrics.min_dcf, metrics.act_dcf, metrics.cllr)] == pytest.approx([1, 1, 1])


def test_cllr_stays_finite():
    scores = [-800, 1], [0, -1]
    assert [metric(*scores) for metric in (rc.eer, metrics.min_dcf, metrics.act_dcf)] == pytest.approx(
        [0.5, 0.95, 1.45]
    )
    assert metrics.cllr(*scores) == pytest.approx(289.015, abs=1e-3)


@pytest.mark.parametrize(
    ("bonafide", "spoof", "message"),
    [
        ([np.nan, np.nan], [0, 1], "2 of 4 scores are NaN"),
        ([1, 2], [], "2 bona fide and 0 spoof"),
        ([[1, 2], [3, 4]], [0], "one score for each trial"),
    ],
)
def test_undefined_input_is_refused(bonafide, spoof, message):
    with pytest.raises(rc.DataError, match=message):
        rc.eer(bonafide, spoof)


@given(tied_scores, tied_scores)
def test_auc_and_threshold(bonafide, spoof):
    labels = [1] * len(bonafide) + [0] * len(spoof)
    assert metrics.auc(bonafide, spoof) == pytest.approx(roc_auc_score(labels, bonafide + spoof))
    threshold = metrics.eer_threshold(bonafide, spoof)
    errors = np.mean(np.less(bonafide, threshold)) + np.mean(np.greater_equal(spoof, threshold))
    assert errors / 2 == pytest.approx(rc.eer(bonafide, spoof))


@given(st.integers(0, 300), st.integers(1, 300))
def test_mcnemar_is_the_exact_binomial_test(corrected, introduced):
    assert metrics.mcnemar(corrected, introduced) == pytest.approx(binomtest(corrected, corrected + introduced).pvalue)


def test_permuted_labels():
    random = np.random.default_rng(0)
    scores = np.sort(random.integers(12, size=40))
    labels = random.permuted(np.tile(np.arange(40) < 15, (50, 1)), axis=1)
    assert metrics.eer_many(scores, labels).tolist() == [rc.eer(scores[row], scores[~row]) for row in labels]


@pytest.mark.parametrize(("size", "n_groups", "decimals"), [(6, 3, 0), (3000, 5, 9), (3000, 200, 1), (900, 900, 9)])
def test_a_resample_has_the_eer_of_its_repeated_trials(size, n_groups, decimals):
    random = np.random.default_rng(size)
    groups = np.arange(size) % n_groups
    is_bonafide = groups % 3 == 0
    scores = (random.normal(size=size) + random.normal(size=n_groups)[groups] + is_bonafide).round(decimals)
    weights = next(group_weights(n_groups, 60, seed=0))
    expected = []
    for times in weights[groups].T.astype(int):
        drawn, labels = scores.repeat(times), is_bonafide.repeat(times)
        expected.append(rc.eer(drawn[labels], drawn[~labels]) if 0 < labels.mean() < 1 else np.nan)
    np.testing.assert_array_equal(GroupedScores(scores, is_bonafide, groups, n_groups).eer(weights), expected)
    order = scores.argsort()
    by_trial = weights[groups[order]].T
    many = metrics.eer_many(scores[order], by_trial * is_bonafide[order], by_trial * ~is_bonafide[order])
    np.testing.assert_array_equal(many, expected)


@pytest.mark.parametrize("table", [[[0, 10], [5, 5]], [[3, 277], [12, 268]], [[4, 4], [4, 4]], [[7, 0], [1, 30]]])
def test_fisher_agrees_with_scipy(table):
    from scipy.stats import fisher_exact

    assert metrics.fisher(table[0][0], table[1][0], *map(sum, table)) == pytest.approx(fisher_exact(table).pvalue)
