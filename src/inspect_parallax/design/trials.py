"""What `explain` asks. A set of a prompt's parts is a mask, with a bit for each part that is tested."""

from typing import NamedTuple

from pydantic import BaseModel

TRIAL = "parallax_trial"
"""In a sample's metadata, and a column of its observations: its `Trial`, as text."""
PARTS_KEY = "parallax_parts"
"""In a log's metadata: the prompt and its parts."""
VARIED = "varied"
"""The design's one condition."""
SCREEN, CONFIRM, LENGTH, CHECK = "screen", "confirm", "length", "check"


class Explained(BaseModel, frozen=True):
    """What the analysis must know. The parts' text may be private, and is not here."""

    parts: list[int]
    """The number of the part that each bit stands for."""
    outcome: str
    samples: int
    """How many the task has. A long search goes through them more than once."""
    higher_is_worse: bool = False
    is_change: bool = False
    """The parts are edits: with none of them, the prompt is the old one."""

    @property
    def whole(self) -> int:
        return (1 << len(self.parts)) - 1


class Trial(NamedTuple):
    """One reply's place in the search."""

    round: int
    block: int
    """The replies of a block are to one item, and are set against each other."""
    stage: str
    suspects: int
    mask: int
    """The parts that were sent. With `~mask`, neutral text of their length was sent in their place."""

    def __str__(self) -> str:
        return f"{self.round} {self.block} {self.stage} {self.suspects:x} {self.mask:x}"

    @classmethod
    def parse(cls, text: str) -> "Trial":
        number, block, stage, suspects, mask = text.split()
        return cls(int(number), int(block), stage, int(suspects, 16), int(mask, 16))


def bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
