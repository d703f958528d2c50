import numpy as np
import pandas as pd
import pytest
from planted import TOPICS, plant

import topiczoo as tz
from topiczoo.evaluation.quality import quality_table


@pytest.fixture(scope="module")
def fit():
    corpus = tz.Corpus.from_tokens([["a", "b"], ["a", "b", "c"], ["a"], ["c", "d"]])
    return tz.fit(tz.given_topics([[5, 4, 0, 0], [3, 0, 4, 0]], list("abcd")), corpus, alpha=0.1)


def test_coherence_matches_a_count_by_hand(fit):
    expected = [np.log(0.5 / (0.75 * 0.5)) / -np.log(0.5), np.log(0.25 / (0.75 * 0.5)) / -np.log(0.25)]
    np.testing.assert_allclose(fit.coherence(top=2), expected)
    np.testing.assert_allclose(fit.coherence("umass", top=2), np.log([2 / 3, 1 / 2]))


@pytest.mark.parametrize("measure", ["npmi", "umass"])
def test_a_repeated_reference_changes_nothing(fit, measure):
    repeated = ["a b", "a b c", "a", "c d"] * 10
    pd.testing.assert_series_equal(fit.coherence(measure, 3, repeated), fit.coherence(measure, 3), atol=1e-6)


def test_a_word_that_the_reference_lacks_is_named_and_scores_the_worst(fit):
    with pytest.warns(UserWarning, match="not in the reference.*: c"):
        scores = fit.coherence(top=2, reference=["a b", "d"])
    np.testing.assert_allclose(scores, [1, -1])


def test_junk_and_duplicates_are_flagged():
    scattered = 0.05 * np.resize([1, 1, 1, 0, 0, 0, 0, 0, 0, 0], 40)
    topics = np.vstack([TOPICS, 0.98 * TOPICS[1] + 0.0005, np.full(40, 1 / 40), scattered / scattered.sum(), TOPICS[2]])
    sizes = np.array([0.2, 0.1, 0.2, 0.2, 0.15, 0.1, 0.049, 0.001])
    table = quality_table(topics, sizes, plant(alpha=0.02).corpus().counts, 10)
    assert table["junk"].tolist() == ["", "", "", "", "", "background", "incoherent", "unused"]
    assert table["duplicate_of"].dropna().to_dict() == {1: 4, 7: 2}


def test_exclusivity_and_diversity_fall_when_topics_share_words():
    counts = plant().corpus().counts
    apart = quality_table(TOPICS, np.full(4, 0.25), counts, 10)
    shared = quality_table(TOPICS[[0, 0, 1, 2]], np.full(4, 0.25), counts, 10)
    np.testing.assert_allclose(apart[["exclusivity", "diversity"]], 1)
    np.testing.assert_allclose(shared[["exclusivity", "diversity"]].T, [[0.5, 0.5, 1, 1]] * 2)
