"""An item gets a random half of the parts, and then the other half, so a call informs every part."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from inspect_parallax.analysis.explaining.blocks import Block, Signs
from inspect_parallax.analysis.stats.intervals import ALPHA

MOST_PAIRS = 1200
MOST_SUSPECTS = 6
_CLEARED = 1.64
"""The standard errors by which a part's effect must fall short of the size that is looked for."""


def with_and_without(block: Block, bit: int) -> Signs:
    return {mask: 1 if mask >> bit & 1 else -1 for mask in block.values}


class Screening:
    """It only chooses what to confirm, and gives no verdict."""

    def __init__(self, blocks: Sequence[Block], parts: int) -> None:
        self.blocks, self.suspects = blocks, int(parts == 1)
        self.weakest = np.inf
        """The least effect among the suspects."""
        self._reach = np.full(parts * (parts > 1), np.inf)
        pairs = [(max(b.values), b.contrast({max(b.values): 1, min(b.values): -1})) for b in blocks]
        if len(pairs := [pair for pair in pairs if not np.isnan(pair[1])]) < 2:
            return
        size = (parts + 7) // 8
        masks = np.frombuffer(b"".join(mask.to_bytes(size, "little") for mask, _ in pairs), np.uint8)
        signs = 2.0 * np.unpackbits(masks.reshape(-1, size), axis=1, count=parts, bitorder="little") - 1
        gaps, chosen, count = np.array([gap for _, gap in pairs]), list[int](), len(pairs)
        critical = -special.ndtri(ALPHA / 2 / parts)
        while True:
            # The suspects' own effects are noise to the others, and are taken out.
            left = gaps - signs[:, chosen] @ np.linalg.lstsq(signs[:, chosen], gaps)[0] if chosen else gaps
            effects = np.abs(left @ signs) / count
            errors = np.sqrt((left @ left - count * effects**2 + 1) / (count * (count - 1)))
            strongest = int(np.argmax(effects / errors))
            if len(chosen) == MOST_SUSPECTS or effects[strongest] < critical * errors[strongest]:
                break
            chosen.append(strongest)
            self.weakest = min(self.weakest, effects[strongest])
        self.suspects = sum(1 << bit for bit in chosen)
        self._reach = np.delete(effects + _CLEARED * errors, chosen)

    @property
    def reach(self) -> float:
        """The largest effect that any part may have which is no suspect."""
        return float(self._reach.max(initial=0))

    def has_looked_for(self, effect: float) -> bool:
        is_full = self.suspects.bit_count() == MOST_SUSPECTS
        return self.reach < effect or len(self.blocks) >= MOST_PAIRS or is_full
