"""Two batches side by side: each column's values are counted, and tested once."""

from .columns import Verdict, compare_column
from .dependence import is_only_sorted
from .tally import Tally
from .two_sample import holm

__all__ = ["Tally", "Verdict", "compare_column", "holm", "is_only_sorted"]
