"""Exact sampling: Gibbs chains from the same reading of a model as SVI's, and stock NUTS."""
