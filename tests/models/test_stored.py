import shutil

import numpy as np
import pytest
from planted import plant

import topiczoo as tz
from topiczoo.inference.sites import Model
from topiczoo.inference.surveying import survey


@pytest.mark.parametrize("model", [tz.models.lda, tz.models.plsi])
def test_a_survey_reads_no_counts(tmp_path, model):
    corpus = tz.store(plant(20).corpus(), tmp_path / "corpus").snapshot()
    corpus.counts.data = corpus.counts.indices = None
    assert survey(Model(model, corpus, {"num_topics": 4})).num_topics == 4


def test_a_fit_takes_new_texts_and_is_saved_whole(tmp_path):
    texts = ["The cats were chasing dogs", "Stocks and bonds are falling"] * 15
    corpus = tz.store(texts, tmp_path / "corpus", stem=True)
    fit = tz.fit(tz.models.lda, corpus, num_topics=2)
    fit.save(tmp_path / "fit.nc")
    shutil.rmtree(tmp_path / "corpus")
    loaded = tz.load(tmp_path / "fit.nc")
    assert loaded.corpus.stored is None
    assert not (loaded.corpus.counts != corpus.counts).nnz
    shares = loaded.transform(["a cat chases a dog", "falling stock"])
    np.testing.assert_array_equal(shares.argmax("topic"), fit.doc_topic[:2].argmax("topic"))
    assert not shares.attrs["unknown_tokens"]
