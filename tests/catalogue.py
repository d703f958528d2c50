"""The options with which each built-in model is tested on `tz.testing.example_corpus`. A new model adds a row."""

from functools import cache, partial

from planted import combined

import topiczoo as tz

OPTIONS = {
    "author_topic": {"authors": "authors"},
    "ctm": {},
    "dmr": {"formula": "party + bs(year, df=4)", "random": "authors"},
    "dynamic": {"time": "year", "slices": 3},
    "etm": {"dimensions": 5},
    "hdp": {},
    "labeled": {"labels": "party"},
    "latent_mrf": {"graph": "cites"},
    "lda": {},
    "mixture": {},
    "mrf": {"graph": "cites"},
    "nmf": {},
    "pachinko": {"num_super": 2},
    "plsi": {},
    "prodlda": {"hidden": 20},
    "rtm": {"graph": "cites"},
    "seeded": {"seeds": {"first": ["w00", "w01"]}},
    "slda": {"response": "rating"},
    "stm": {"formula": "year", "content": "party"},
    "word_mrf": {"graph": "cites"},
}
MODELS = {name: partial(getattr(tz.models, name), **options) for name, options in OPTIONS.items()}
MODELS["combined"] = partial(combined)
CORPUS = tz.testing.example_corpus()
TRAIN, TEST = CORPUS[:300], CORPUS[300:]


@cache
def fitted(name):
    return tz.fit(MODELS[name], TRAIN, num_topics=4)
