"""Plots. Each draws on the axes that it is given, or on new ones, and returns them. Matplotlib is imported on use."""
