"""Judging fits: held-out likelihood, comparisons, predictive checks and the quality of topics."""
