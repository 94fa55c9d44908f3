"""The default method. docs/catstream.md explains it in a page."""

from . import lasting  # noqa: F401  # tells `core.state` how the engine is stored
