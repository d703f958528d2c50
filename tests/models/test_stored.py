import shutil

import numpy as np
import pytest
from planted import plant

import topiczoo as tz
from topiczoo.cli import main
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


def test_the_command_line_stores_and_fits(tmp_path, capsys):
    (file := tmp_path / "texts.csv").write_text("body,year\n" + "cats chase dogs,1\nstocks and bonds,2\n" * 15)
    command = ["store", str(file), folder := str(tmp_path / "corpus"), "--text", "body", "--stop-words", "none"]
    assert main(command) == 0
    assert "30 documents, 6 words, 90 tokens; metadata: year" in capsys.readouterr().out
    assert main(command) == 1
    assert "replace it with --overwrite" in capsys.readouterr().err
    assert main(["fit", folder, "--topics", "2"]) == 0
    assert "stocks" in capsys.readouterr().out
