"""What happened to each frame of a burst."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Literal

from jsr.errors import InputError, first_few

type Reason = Literal["repeated", "blank", "another scene", "did not fit"]

_STILL = 0.1  # Pixels. Frames that move less than this sample the scene where the reference does.


@dataclasses.dataclass(frozen=True)
class Account:
    """Frames count from 0, in the order given."""

    reference: int
    moved: Mapping[int, float]  # For each other frame that was used: the median distance, in input pixels.
    dropped: Mapping[int, Reason]
    noise: float | None = None  # The deviation of one reading, in the frames' units. One frame cannot tell it.
    names: Sequence[str] = ()  # For messages, where the frames' numbers would not do.

    @property
    def used(self) -> list[int]:
        return sorted([self.reference, *self.moved])

    @property
    def tripod(self) -> bool:
        return bool(self.moved) and max(self.moved.values()) < _STILL

    @property
    def strangers(self) -> list[int]:
        return sorted(index for index, reason in self.dropped.items() if reason == "another scene")

    def name(self, index: int) -> str:
        return self.names[index] if self.names else f"frames[{index}]"

    def refuse_strangers(self) -> None:
        if strangers := [self.name(index) for index in self.strangers]:
            raise InputError(
                f"{first_few(strangers)} {'show' if strangers[1:] else 'shows'} another scene than "
                f"{self.name(self.reference)}, or too little of it; give frames of one view."
            )

    def __str__(self) -> str:
        lines = [f"Used {len(self.used)} of {len(self.used) + len(self.dropped)} frames."]
        if not self.moved:
            lines.append(f"No other frame could help, so this is {self.name(self.reference)} upscaled alone.")
        elif self.tripod:
            lines.append("The camera stood still, as on a tripod: there was no new detail to gain, only less noise.")
        else:
            ends = " to ".join(dict.fromkeys(f"{end(self.moved.values()):.1f}" for end in (min, max)))
            lines.append(f"They moved {ends} pixels from {self.name(self.reference)}.")
        by_reason = collections.defaultdict(list)
        for index, reason in sorted(self.dropped.items()):
            by_reason[reason].append(self.name(index))
        return " ".join(lines + [f"Dropped {first_few(names, 8)}: {reason}." for reason, names in by_reason.items()])
