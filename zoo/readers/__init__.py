"""Corpora from files, and corpora and tables to files."""

from .reading import read
from .spreadsheets import write_table
from .storing import store
from .writing import write

__all__ = ["read", "store", "write", "write_table"]
