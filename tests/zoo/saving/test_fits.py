import pickle
import shutil
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr
from planted import VOCAB, full_corpus

import topiczoo as tz
from topiczoo.saving import container

pytestmark = pytest.mark.filterwarnings("ignore::topiczoo.ConvergenceWarning")
CORPUS = full_corpus(80)
TRAIN, TEST = CORPUS[:60], CORPUS[60:]
TEXTS = [" ".join(np.repeat(VOCAB, row)) for row in TRAIN.counts.toarray()]
FIXTURES = Path(__file__).parent / "format_1"


def own(corpus, num_topics, spread=1.0):
    size = numpyro.sample("size", dist.LogNormal(0, spread))
    doc_topic = tz.priors.doc_topic(corpus, num_topics, size * tz.priors.log_linear(corpus, num_topics, "party"))
    tz.observe_words(corpus, doc_topic, tz.priors.topic_word(corpus, num_topics, 0.05))


@pytest.fixture(scope="module")
def dmr():
    return tz.fit(tz.models.dmr, TRAIN, num_topics=4, formula="party + bs(year, df=4)")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.nc"


def test_a_loaded_fit_is_the_same_fit(dmr, path):
    dmr.save(path)
    for loaded in (tz.load(path), pickle.loads(pickle.dumps(dmr))):
        assert (loaded.summary(), repr(loaded.plan)) == (dmr.summary(), repr(dmr.plan))
        xr.testing.assert_identical(loaded.estimates, dmr.estimates)
        xr.testing.assert_identical(loaded.draws(3), dmr.draws(3))
        pd.testing.assert_frame_equal(loaded.corpus.meta, TRAIN.meta)
        np.testing.assert_array_equal(loaded.corpus.graphs["cites"], TRAIN.graphs["cites"])


def test_a_folder_is_not_taken_for_a_fit(tmp_path):
    with pytest.raises(IsADirectoryError, match=r"stored corpus, fit it first"):
        tz.load(tmp_path)


def test_xarray_alone_reads_the_topics(dmr, path):
    dmr.save(path)
    with xr.open_datatree(path) as tree:
        assert tree.attrs["topiczoo_format"] == 1
        xr.testing.assert_equal(tree["topics"]["topic_word"], dmr.topic_word)


def test_a_loaded_run_goes_on_as_the_original_does(path):
    fit = tz.fit(tz.models.lda, TRAIN, num_topics=4, method=tz.MCMC(chains=2, warmup=5, draws=6, start="apart"))
    fit.save(path)
    with xr.open_datatree(path) as tree:
        xr.testing.assert_equal(tree["posterior"].to_dataset(), fit.to_arviz()["posterior"].to_dataset())
    xr.testing.assert_equal(tz.load(path).resume(5).to_arviz(), fit.resume(5).to_arviz())


def test_a_model_of_ones_own_is_passed_in_again_and_must_be_the_same(path):
    fit = tz.fit(partial(own, spread=0.5), TRAIN, num_topics=4)
    fit.save(path)
    (bare := tz.load(path)).save(path, overwrite=True)
    xr.testing.assert_identical(bare.topic_word, fit.topic_word)
    assert set(bare.to_arviz()["approximate"]) == set(fit.estimates)
    np.testing.assert_allclose(bare.draws(100).mean("draw")["size"], fit.estimates["size"], rtol=0.1)
    with pytest.raises(ValueError, match=r"tz.load\(path, model=own\)"):
        bare.transform(TEST)
    xr.testing.assert_identical(tz.load(path, model=own).transform(TEST), fit.transform(TEST))
    with pytest.raises(ValueError, match="differs at 'size'"):
        tz.load(path, model=partial(own, spread=0.6))


def test_an_option_that_is_code_is_passed_in_again(path):
    model = partial(tz.models.mrf, distance=lambda one, other: ((one - other) ** 2).sum(-1))
    fit = tz.fit(model, TRAIN, num_topics=4, graph=tz.graphs.same("party"), strength=2.0, alpha=np.full(4, 0.1), eta=1)
    fit.save(path)
    with pytest.raises(ValueError, match=r"partial\(tz.models.mrf, distance=...\)"):
        tz.load(path, model=tz.models.mrf)
    xr.testing.assert_identical(tz.load(path, model=model).transform(TEST), fit.transform(TEST))


def test_a_tokenizer_is_passed_in_again_and_texts_can_be_left_out(path):
    corpus = tz.Corpus.from_texts([*TEXTS, "w01 Confidential"], tokenizer=str.split)
    fit = tz.fit(tz.models.lda, corpus, num_topics=4, alpha=0.1, eta=0.1)
    fit.save(path)
    assert tz.load(path).corpus.texts[-1] == "w01 Confidential"
    fit.save(path, overwrite=True, texts=False)
    assert b"Confidential" not in path.read_bytes()
    with pytest.raises(ValueError, match="tokenizer="):
        tz.load(path).transform(TEXTS)
    xr.testing.assert_identical(tz.load(path, tokenizer=str.split).transform(TEXTS), fit.transform(TEXTS))


def test_a_formula_from_a_file_runs_only_if_vouched_for(dmr, path):
    dmr.save(path)
    record, witness = container.read(path), path.with_name("witness")
    record["model"]["options"]["formula"] = formula = f"I(year + (open({str(witness)!r}, 'w').close() or 0))"
    container.write(path, record, {})
    loaded = tz.load(path)
    for use in (loaded.transform, pickle.loads(pickle.dumps(loaded)).score, lambda _: loaded.draws(1)):
        with pytest.raises(ValueError, match="a saved fit may not run"):
            use(TEST)
    assert not witness.exists()
    with pytest.raises(ValueError, match="changes shape"):
        tz.load(path, formulas=[formula]).transform(TEST)
    assert witness.exists()


def test_nothing_is_overwritten_unasked_or_by_a_save_that_fails(dmr, path, monkeypatch):
    path.write_text("precious")
    path.chmod(0o600)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        dmr.save(path)
    with monkeypatch.context() as patch:
        patch.setattr(container, "encode", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            dmr.save(path, overwrite=True)
    assert [file.read_text() for file in path.parent.iterdir()] == ["precious"]
    dmr.save(path, overwrite=True)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("damage", ["cut short", "one byte", "another kind", "a later format"])
def test_a_file_that_cannot_be_trusted_says_why(dmr, path, damage):
    dmr.save(path)
    saved, cells = path.read_bytes(), dmr.topic_word.to_numpy().tobytes()
    changed = saved.replace(cells, bytes([cells[0] ^ 1]) + cells[1:])
    path.write_bytes({"cut short": saved[:-999], "one byte": changed, "another kind": b"a,b"}.get(damage, saved))
    if damage == "a later format":
        with h5py.File(path, "r+") as file:
            file.attrs["topiczoo_format"] = 2
    with pytest.raises(ValueError, match="Upgrade topiczoo" if damage == "a later format" else "is damaged"):
        tz.load(path)


@pytest.mark.parametrize("name", ["dmr_svi", "slda_mcmc"])
def test_files_of_format_1_open_and_predict_as_they_did(name, tmp_path):
    fit, expected = tz.load(shutil.copy(FIXTURES / f"{name}.nc", tmp_path)), pd.read_csv(FIXTURES / f"{name}.csv")
    new = tz.Corpus.from_texts(expected["text"], meta=expected[["party", "year"]])
    np.testing.assert_allclose(fit.transform(new), expected.filter(like="topic"), atol=0.01)
    assert fit.draws(2).sizes["draw"] == 2
    if fit.responses:
        np.testing.assert_allclose(fit.predict(new)["mean"], expected["mean"], atol=0.01)
        assert fit.resume(2).to_arviz()["posterior"].sizes["draw"] == 6
