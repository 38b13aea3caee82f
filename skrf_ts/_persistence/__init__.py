"""Save a model as plain arrays and JSON, and load it without running code from the file."""

from .archive import load, save

__all__ = ["load", "save"]
