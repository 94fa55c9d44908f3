"""Two batches side by side: each column is read as the watch reads it, and tested once."""

from .columns import Verdict, compare_column
from .dependence import is_shuffled
from .two_sample import holm

__all__ = ["Verdict", "compare_column", "holm", "is_shuffled"]
