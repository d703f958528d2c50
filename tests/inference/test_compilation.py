import os
import zlib
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import topiczoo as tz
from topiczoo.inference import disk_cache
from topiczoo.inference.compilation import Jitted

pytestmark = pytest.mark.filterwarnings("error")

X = np.arange(20, dtype=np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICZOO_CACHE_DIR", str(tmp_path))
    return tmp_path / "programs"


@pytest.fixture
def compiled(monkeypatch):
    """The programs that XLA has had to compile."""
    programs, original = [], jax.stages.Lowered.compile
    monkeypatch.setattr(jax.stages.Lowered, "compile", lambda *given: programs.append(given) or original(*given))
    return programs


def doubled():
    return Jitted(lambda x: 2 * x)(X)


def test_a_second_fit_compiles_nothing_and_is_the_same(compiled, capfd):
    corpus = tz.Corpus.from_counts(np.random.default_rng(0).poisson(2, (30, 20)))
    first = tz.fit(tz.models.lda, corpus, num_topics=2)
    assert compiled
    compiled.clear()
    np.testing.assert_array_equal(tz.fit(tz.models.lda, corpus, num_topics=2).topic_word, first.topic_word)
    assert not compiled
    assert capfd.readouterr().err == ""


def test_programs_that_differ_only_in_the_argument_that_they_read_are_apart():
    assert [Jitted(lambda *pair, at=at: pair[at].sum())(X, 0 * X) for at in (0, 1)] == [X.sum(), 0]


def test_a_function_takes_new_shapes_and_can_be_differentiated():
    total = Jitted(lambda x: x.sum())
    assert (total(X), total(X[:3])) == (190, 3)
    np.testing.assert_array_equal(jax.grad(total)(X), 1)


def test_programs_that_differ_only_in_the_data_that_they_close_over_are_apart():
    for data in np.random.default_rng(0).random((2, 2000), np.float32):
        np.testing.assert_array_equal(Jitted(lambda x, data=data: x * data)(np.float32(1)), data)


@pytest.mark.parametrize("damage", [b"", b"not a program", zlib.compress(b"nor this")])
def test_a_damaged_entry_is_replaced_in_silence(folder, compiled, damage):
    doubled()
    next(folder.iterdir()).write_bytes(damage)
    for _ in range(2):
        np.testing.assert_array_equal(doubled(), 2 * X)
    assert len(compiled) == 2


@pytest.mark.parametrize("place", ["", "file/below"])
def test_a_folder_that_is_off_or_cannot_be_made_is_done_without(tmp_path, monkeypatch, place):
    (tmp_path / "file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TOPICZOO_CACHE_DIR", place)
    np.testing.assert_array_equal(doubled(), 2 * X)
    assert os.listdir() == ["file"]


def test_the_folder_is_private_or_unused(folder):
    disk_cache.write("key", b"content")
    assert folder.stat().st_mode & 0o077 == 0
    folder.chmod(0o777)
    assert disk_cache.read("key") is None


@pytest.mark.parametrize("size", [20, 2000])
def test_data_that_a_program_closes_over_stays_off_the_disk(folder, size):
    data = np.random.default_rng(0).random(size, np.float32)
    Jitted(lambda x: jax.jit(lambda y: y * data)(x))(1.0)
    assert not list(folder.glob("*"))


def test_other_jax_code_and_the_users_settings_are_left_alone(folder):
    jax.jit(jnp.cos)(X)
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        doubled()
    finally:
        jax.config.update("jax_enable_compilation_cache", True)
    assert not folder.exists()
    doubled()
    assert jax.config.jax_compilation_cache_dir is None


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 2500)
    for age, key in enumerate("ab"):
        disk_cache.write(key, os.urandom(1000))
        os.utime(folder / f"{key}.entry", (age, age))
    disk_cache.read("a")
    disk_cache.write("c", os.urandom(1000))
    assert sorted(path.stem for path in folder.iterdir()) == ["a", "c"]


def test_readers_see_whole_entries_while_others_write():
    contents = [os.urandom(100_000) for _ in range(16)]
    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda content: disk_cache.write("key", content) or disk_cache.read("key"), contents)
    assert set(seen) <= set(contents)
