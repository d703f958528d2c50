"""The engine: it reads a model's structure, gives each site a rule, and fits it."""
