"""A codebook in which each value is a category of its own, as the papers' methods want."""

from __future__ import annotations

import numpy as np

from ..core.blocks import Block, stacked
from ..core.codebook import OTHER, Codebook, Codes
from ..core.encoder import Encoder
from ..core.tokens import MISSING

# Values that the stored rows no longer hold keep their codes up to this many, so that a rare value that
# comes and goes doesn't cost a new codebook each time.
_SPARE_VALUES = 64


def joined(encoder: Encoder, stored: Codes, new: Block) -> Codes:
    """The codes of the stored rows and then the new, with the codebook first extended to every new value."""
    width, codebook = len(encoder.slots), encoder.codebook
    codes = stacked([stored, new.codes], width)
    if not encoder.has_strangers(codes[len(stored) :]):
        return codes
    seen = np.bincount(new.codes.ravel(), minlength=len(codebook))
    tokens = stacked([codebook.tokens_of(stored), new.tokens], width)
    kept = np.flatnonzero((tokens != MISSING).any(axis=0))
    attributes = []
    for slot in kept.tolist():
        place = codebook.find(name := encoder.slots[slot])
        if place and not seen[place[1] + OTHER]:
            attributes.append(place[0])
            continue
        spare = place[0].tokens if place and len(place[0].tokens) <= _SPARE_VALUES else tokens[:0, slot]
        values = np.unique(np.concatenate([tokens[:, slot], spare]))
        attributes.append(encoder.attribute(name, values[values != MISSING]))
    encoder.adopt(Codebook(attributes))
    encoder.keep_slots(kept)
    encoder.forget_all_but()
    return encoder.recode(tokens[:, kept], codes[:, kept], codebook)
