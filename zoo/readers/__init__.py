"""Corpora from files, and corpora and tables to files."""

from .reading import read
from .spreadsheets import write_table
from .writing import write

__all__ = ["read", "write", "write_table"]
