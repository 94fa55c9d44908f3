"""The watch: every column against its own past. docs/watch.md explains it."""

from .intake import packed
from .lasting import core_of, rebuild
from .watch import Watch

__all__ = ["Watch", "packed", "core_of", "rebuild"]
