"""Model files: a versioned zip of JSON and arrays, whose loading never runs code from the file."""

from .archive import load, save

__all__ = ["load", "save"]
