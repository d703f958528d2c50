import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCKS = {
    page.name: re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
LONG = dict.fromkeys(["comparing.md", "own-model.md", "uncertainty.md"], pytest.mark.slow)


@pytest.mark.parametrize("page", [pytest.param(page, marks=LONG.get(page, ())) for page in BLOCKS if BLOCKS[page]])
def test_the_examples_run_and_show_something(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(BLOCKS[page]), {})
    assert capsys.readouterr().out
