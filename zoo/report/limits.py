"""What keeps the file near 15 MB at most, whatever the corpus."""

import numpy as np

DOCUMENTS = 20_000
TEXT_BYTES = 12 * 2**20  # before compression
LONGEST_TEXT = 100_000  # bytes: a browser lays out every tagged word
BAG_WORDS = 1_000_000  # of all documents, where there are no texts
METADATA_CHARACTERS = 3_000_000
COLUMNS = 12
LABEL_CHARACTERS = 200
SEARCH_WORDS = 100_000
GROUPS = 2_500  # in one column


def allowance(sizes: np.ndarray, budget: float) -> int:
    """The largest size at which to cut all of these, so that together they keep within the budget."""
    ordered = np.sort(sizes)
    if ordered.sum() <= budget:
        return int(ordered.max(initial=0))
    return int(((budget - np.cumsum(ordered) + ordered) / np.arange(len(ordered), 0, -1)).max())


def allowances(sizes: np.ndarray, favoured: np.ndarray, budget: int) -> np.ndarray:
    """The size to which each is cut. The favoured ones may take a third of the budget, however few they are."""
    kept = np.minimum(sizes, max(allowance(sizes[favoured], budget / 3), allowance(sizes, budget)))
    return np.where(favoured, kept, np.minimum(sizes, allowance(sizes[~favoured], budget - kept[favoured].sum())))


def label(value: object, most: int = LABEL_CHARACTERS) -> str:
    return text if len(text := str(value)) <= most else text[:most] + "…"
