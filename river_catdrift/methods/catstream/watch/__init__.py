"""The watch: every column against its own past. docs/watch.md explains it."""

from .lasting import core_of, rebuild
from .watch import Watch

__all__ = ["Watch", "core_of", "rebuild"]
