"""A model's plate diagram, read from the function."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from topiczoo.inference.messages import OnRows
from topiczoo.inference.program import SHARES, Program
from topiczoo.inference.sites import INPUTS, Model
from topiczoo.inference.surveying import survey
from topiczoo.models.corpus import Corpus

from .fitting import bind

_SHAPES = {"latent": '(["{}"])', "param": '["{}"]', "observed": '(["{}"]):::seen', "factor": '{{{{"{}"}}}}'}


def diagram(model: Callable[..., Any], corpus: Corpus, **options: Any) -> str:
    """Mermaid text, which notebooks and repository pages draw. A site is in the plate of its first axis.

    Latent sites are round, observed ones shaded, parameters square and factors hexagons.
    """
    bound = bind(model, corpus, 0, options)
    bound = Model(OnRows(list(range(len(corpus))), model), bound.corpus, options)
    found = survey(bound)
    reads = Program(bound, found, ()).reads
    nodes = {name: (site.kind, found.dims(name)[:1]) for name, site in found.sites.items() if site.kind in _SHAPES}
    parents = {name: reads.terms.get(name, frozenset()) - {name} for name in nodes}
    if found.num_topics:
        nodes |= {SHARES: ("latent", ("token",)), "words": ("observed", ("token",))}
        parents |= {SHARES: reads.inputs[INPUTS[0]], "words": reads.inputs[INPUTS[1]] | {SHARES}}
    keys, plates = {name: f"n{number}" for number, name in enumerate(nodes)}, defaultdict[Any, list[str]](list)
    for name, (kind, dims) in nodes.items():
        label = "assignment" if name == SHARES else name.replace('"', "#quot;")
        plates[dims[0] if dims else None].append(keys[name] + _SHAPES[kind].format(label))
    if found.num_topics:
        plates["doc"].append(_plate("token", plates.pop("token")))
    lines = [*plates.pop(None, []), *(_plate(name, members) for name, members in plates.items())]
    lines += [
        f"{' & '.join(keys[each] for each in keys if each in own)} --> {keys[name]}"
        for name, own in parents.items()
        if own
    ]
    return "\n  ".join(["flowchart LR", *lines, "classDef seen fill:#bbb,color:#000"])


def _plate(name: str, members: list[str]) -> str:
    return f'subgraph "each {name}"; {"; ".join(members)}; end'
