"""The watch: every column against its own past. docs/watch.md explains it."""

from .watch import Watch

__all__ = ["Watch"]
