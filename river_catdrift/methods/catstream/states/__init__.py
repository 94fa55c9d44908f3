"""The clusters: what states the stream has, and which of them each row is in."""

from .fit import Fit
from .schema import Kind
from .states import States

__all__ = ["Fit", "Kind", "States"]
