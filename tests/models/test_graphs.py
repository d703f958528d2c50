import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

import topiczoo as tz
from topiczoo.models.distances import DISTANCES
from topiczoo.models.new_documents import appended


def build(size, **extras):
    return tz.Corpus.from_counts(np.ones((size, 1)), **extras)


def test_edges_are_undirected_once_each_without_loops():
    corpus = build(4, graphs={"g": [(1, 0, 1.0), (0, 1, 3.0), (2, 2, 1.0), (3, 1, 0.5), (2, 3, 0.0)]})
    assert corpus.edges("g").tolist() == [[0, 1], [1, 3]]
    assert corpus.edge_weights("g").tolist() == [3.0, 0.5]


def test_a_sparse_adjacency_matrix_is_a_weighted_graph():
    corpus = build(3, graphs={"g": sp.csr_matrix([[0, 0, 2], [0, 0, 0], [2, 0, 0]])})
    assert (corpus.edges("g").tolist(), corpus.edge_weights("g").tolist()) == ([[0, 2]], [2.0])


def test_small_groups_are_cliques():
    corpus = build(5, meta={"authors": ["a;b", "a", "b", None, "a"]})
    assert corpus.edges(tz.graphs.same("authors", sep=";")).tolist() == [[0, 1], [0, 2], [0, 4], [1, 4]]


def test_large_groups_are_connected_but_sparse():
    venue = np.arange(30_000) % 3
    pairs = build(30_000, meta={"venue": venue}).edges("venue")
    assert len(pairs) == 4 * 30_000
    assert (venue[pairs[:, 0]] == venue[pairs[:, 1]]).all()
    assert connected_components(sp.csr_matrix((np.ones(len(pairs)), pairs.T), (30_000, 30_000)))[0] == 3


def test_adjacent_years_link_every_document_sparsely():
    year = np.repeat([2000, 2001, 2002, 2003], [500, 2, 1000, 500])
    pairs = build(len(year), meta={"year": year}).edges(tz.graphs.adjacent("year"))
    assert (np.abs(np.diff(year[pairs])) == 1).all()
    assert len(np.unique(pairs)) == len(year)
    assert len(pairs) <= 4 * len(year)


def test_held_out_documents_link_to_training_documents_only():
    corpus = build(5, graphs={"g": [(0, 1), (4, 1), (3, 4), (2, 3)]})
    assert appended(corpus[[2, 1, 0]], corpus[[4, 3]]).edges("g").tolist() == [[0, 4], [1, 2], [1, 3]]


def test_new_documents_link_by_id():
    trained = build(3, ids=["p", "q", "r"], graphs={"g": [(0, 1)]})
    new = build(1, ids=["new"]).with_links("g", pd.DataFrame({"from": ["new", "new"], "to": ["r", "elsewhere"]}))
    with pytest.warns(UserWarning, match="1 link.*'elsewhere'"):
        assert appended(trained, new).edges("g").tolist() == [[0, 1], [2, 3]]


def test_ids_match_whether_read_as_text_or_as_numbers():
    corpus = build(3, ids=["10", "11", "12"]).with_links(
        "g", pd.DataFrame({"weight": [2], "source": [12], "target": [10]})
    )
    assert (corpus.edges("g").tolist(), corpus.edge_weights("g").tolist()) == ([[0, 2]], [2])


def test_row_numbers_of_another_corpus_are_not_taken_for_training_ids():
    with pytest.warns(UserWarning, match="only to each other"):
        joined = appended(build(3, graphs={"g": [(0, 1)]}), build(3, graphs={"g": [(1, 2)]}))
    assert joined.edges("g").tolist() == [[0, 1]]


def test_a_new_member_of_a_group_changes_no_training_link():
    trained = build(100, meta={"venue": ["a", "b"] * 50})
    joined = appended(trained, build(1, meta={"venue": ["b"]}))
    pairs, weights = joined.edges("venue"), joined.edge_weights("venue")
    new = pairs[:, 1] == 100
    np.testing.assert_array_equal(pairs[~new], trained.edges("venue"))
    assert (pairs[new, 0] % 2 == 1).all()
    assert weights[new].sum() == pytest.approx(8)


P, Q = np.array([0.7, 0.2, 0.1]), np.array([0.1, 0.3, 0.6])
AFFINITY, GAP = np.sqrt(P * Q).sum(), np.log(P / Q)
SQUARED = {"hellinger": 1 - AFFINITY, "euclidean": ((P - Q) ** 2).sum(), "logit_euclidean": 3 * GAP.var()}
EXPECTED = {
    "squared_hellinger": 1 - AFFINITY,
    "bhattacharyya": -np.log(AFFINITY),
    **{name: np.sqrt(value + 0.05**2) - 0.05 for name, value in SQUARED.items()},
}


@pytest.mark.parametrize("name", DISTANCES)
def test_distances_have_their_textbook_values(name):
    assert DISTANCES[name](P, Q) == pytest.approx(EXPECTED[name], rel=1e-5)
    assert DISTANCES[name](P, P) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("name", DISTANCES)
@pytest.mark.parametrize(("p", "q"), [(P, P), ([1.0, 0, 0], [1.0, 0, 0]), ([1.0, 0, 0], [0, 1.0, 0])])
def test_distances_and_their_gradients_are_finite_at_ties_and_zeros(name, p, q):
    value, gradient = jax.value_and_grad(DISTANCES[name])(jnp.array(p), jnp.array(q))
    assert np.isfinite([value, *gradient]).all()
