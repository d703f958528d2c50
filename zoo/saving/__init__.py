"""Fits and checkpoints as netCDF files, which hold data and never code."""
