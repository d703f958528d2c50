"""docs/api.md lists the public names and no others, and the documentation's links lead somewhere."""

import ast
import inspect
import json
import re
from functools import reduce
from pathlib import Path
from urllib.parse import unquote

import pytest

import topiczoo as tz
from topiczoo.plots.methods import Plots

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("notebooks/*.md"))]
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))

# Without an underscore, but there for the package's other modules or for scikit-learn.
INTERNAL = {
    "tz.Corpus": "assemble consulted growth has_ids links num_new num_trained pruned remembered select snapshot "
    "thresholds weights consulted_columns",
    "tz.TopicModel": "get_params method model n_components num_topics random_state set_params text_options",
    "tz.factors": "paired_tokens",
    "tz.graphs": "Adjacent Edges Links Same as_list undirected",
    "tz.priors": "Restricted positive",
}
# These need no section: the manual describes their fields.
SETTINGS = {"ConvergenceWarning", "External", "LostProcessError", "MCMC", "NUTS", "SVI"}


def prose(path):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        text = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    return re.sub(r"^```.*?^```", "", text, flags=re.DOTALL | re.MULTILINE)


def reference():
    """Under each heading that is a name: the names in its table's first column, with any arguments."""
    sections = re.findall(r"^#+ `(\S+)`\n(.*?)(?=^#|\Z)", prose(ROOT / "docs/api.md"), re.DOTALL | re.MULTILINE)
    return {
        heading: dict(re.findall(r"`(\w+)(\(.*?\))?`", " ".join(re.findall(r"^\| (.*?) \|", body, re.MULTILINE))))
        for heading, body in sections
    }


REFERENCE = reference()


def owner(heading):
    return Plots if heading == "fit.plot" else reduce(getattr, heading.split(".")[1:], tz)


def class_members(cls):
    """Those that this package defines, with the attributes that methods assign."""
    for base in cls.__mro__:
        if base.__module__.startswith("topiczoo"):
            yield from [*vars(base), *inspect.get_annotations(base)]
            for node in ast.walk(ast.parse(inspect.getsource(base))):
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                    yield from re.findall(r"^self\.(\w+)$", ast.unparse(node))


def public_names(thing):
    if inspect.isclass(thing):
        names = class_members(thing)
    elif hasattr(thing, "__all__"):
        names = dir(tz) if thing is tz else thing.__all__
    else:
        names = [name for name, value in vars(thing).items() if getattr(value, "__module__", "") == thing.__name__]
    return {name for name in names if not name.startswith("_")}


def test_every_class_and_module_has_a_section():
    kinds = {name: getattr(tz, name) for name in set(dir(tz)) - SETTINGS}
    wanted = {f"tz.{name}" for name, value in kinds.items() if inspect.isclass(value) or inspect.ismodule(value)}
    assert set(REFERENCE) == wanted | {"tz", "fit.plot"}


@pytest.mark.parametrize("heading", REFERENCE)
def test_a_section_lists_the_public_names_and_no_others(heading):
    assert set(REFERENCE[heading]) == public_names(owner(heading)) - set(INTERNAL.get(heading, "").split())


@pytest.mark.parametrize("heading", REFERENCE)
def test_the_arguments_and_defaults_shown_are_real(heading):
    for name, arguments in REFERENCE[heading].items():
        if arguments:
            parameters = inspect.signature(getattr(owner(heading), name)).parameters
            for argument, default in re.findall(r"(\w+)(?:=([^,)]+))?", arguments):
                assert argument in parameters, name
                assert not default or ast.literal_eval(default) == parameters[argument].default, name


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES + NOTEBOOKS, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_relative_links_and_anchors_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken
