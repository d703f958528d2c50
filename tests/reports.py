"""Small fits for the report's tests, and a report's data read back."""

import gzip
import json
import re
from base64 import b64decode
from functools import cache

import numpy as np
import pandas as pd
from planted import plant

import topiczoo as tz

MARKUP = "</script><img/src=x/onerror=alert(1)>$title<!--"
WORDS = [MARKUP, "経済", "שלום", "\N{GRINNING FACE}x", *(f"w{word:02}" for word in range(4, 40))]
AUTHORS = f"by{MARKUP}"


def fitted(corpus, num_topics=4, **settings):
    return tz.fit(tz.models.lda, corpus, num_topics=num_topics, alpha=0.1, eta=0.05, **settings)


@cache
def marked_up_fit():
    """Every string that a user can supply holds markup. One topic rises with the years, and each has its author."""
    planted = plant(120, 30)
    texts = [f"\N{ROCKET} {' '.join(np.repeat(WORDS, row))} private{doc}" for doc, row in enumerate(planted.counts)]
    meta = {
        "year": 2000 + (10 * planted.shares[:, 0]).round().astype(int),
        AUTHORS: [f"{MARKUP}{topic};everyone" for topic in planted.shares.argmax(1)],
        "headline": [f"secret {doc} {MARKUP}" for doc in range(120)],
    }
    ids = [f"{MARKUP}-{doc}" for doc in range(120)]
    options = {"tokenizer": str.split, "stop_words": None, "min_df": 2, "max_df": 0.9}
    return fitted(tz.Corpus.from_texts(texts, meta=pd.DataFrame(meta), ids=ids, **options)).name_topics({1: MARKUP})


@cache
def bare_fit():
    return fitted(plant(120, 30).corpus())


def data_of(path):
    packed = re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    return json.loads(gzip.decompress(b64decode(packed)))
