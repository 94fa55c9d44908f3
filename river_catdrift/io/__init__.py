"""File readers, payload decoders and the state store."""

from .files.batches import Columns, FileError, Rows
from .files.reader import Reader
from .files.recording import Messages
from .labels import LabelsWriter
from .long_logs import in_time_order, pivot
from .reading import read_batches

__all__ = [
    "Columns",
    "FileError",
    "LabelsWriter",
    "Messages",
    "Reader",
    "Rows",
    "in_time_order",
    "pivot",
    "read_batches",
]
