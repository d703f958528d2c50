import json
import os
import subprocess

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def compile_each_program_once(tmp_path_factory):
    """Most of a small fit's time is XLA's, and many tests fit the same models. Workers and subprocesses share this."""
    folder = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOPICZOO_CACHE_DIR", str(folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder))
        yield


@pytest.fixture
def in_gensim():
    """Run a script that sets `result`, in the older Python that gensim needs."""
    if not (python := os.environ.get("GENSIM_PYTHON")):
        pytest.skip("GENSIM_PYTHON names no interpreter with gensim")

    def run(script):
        whole = f"import json\nfrom gensim import corpora\n{script}\nprint(json.dumps(result, default=bytes.decode))"
        return json.loads(subprocess.check_output([python, "-c", whole]))

    return run
