"""What reading a tile and running a block leave behind, also as plain arrays for the cache."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...geo.arrays import Array
from ..points import Key
from ..screening.seams import MEASURES
from .block import Screening
from .partition import NO_BOX, Partition


@dataclass
class TileOutcome:
    number: int
    classes: Array = field(default_factory=lambda: np.zeros(256, np.int64))
    days: Counter[int] = field(default_factory=Counter)
    impossible: int = 0
    box: Array = field(default_factory=NO_BOX.copy)  # its true bounds, in ticks
    blocks: set[Key] = field(default_factory=set)  # that its points reach

    def add(self, chunk: Partition) -> None:
        self.classes += chunk.classes
        self.days.update(chunk.days)
        self.impossible += chunk.impossible
        self.box = np.append(
            np.minimum(self.box, chunk.box)[:2], np.maximum(self.box, chunk.box)[2:]
        )
        self.blocks.update(chunk.pieces)

    def arrays(self) -> dict[str, Array]:
        return {
            "counts": np.append(self.classes, self.impossible),
            "days": np.array(list(self.days.items()), np.int64),
            "box": self.box,
            "blocks": np.array(sorted(self.blocks), np.int64),
        }

    @classmethod
    def of(cls, number: int, arrays: dict[str, Array]) -> "TileOutcome":
        counts, days = arrays["counts"], Counter(dict(arrays["days"].tolist()))
        blocks = set(map(tuple, arrays["blocks"].tolist()))
        return cls(number, counts[:-1], days, int(counts[-1]), arrays["box"], blocks)


@dataclass
class BlockOutcome:
    key: Key
    is_deferred: bool = False  # until it is read with wider margins
    # None if it is deferred, or has points only in its margin
    screening: Screening | None = None
    fates: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    z_kind: int = 0
    is_classified: bool = False
    results: list[dict[str, Array]] = field(default_factory=list)  # by job

    def arrays(self, tiles: Sequence[int]) -> dict[str, Array]:
        """Without the results. Tiles are numbered by their place among those around the block."""
        if (seen := self.screening) is None:
            return {"facts": np.array([self.is_deferred])}
        seams = [
            [tiles.index(own), day, tiles.index(other), other_day, *measures]
            for ((own, day), (other, other_day)), measures in seen.seams.items()
        ]
        facts = [self.z_kind, self.is_classified, seen.on_structures, seen.wrong_ground_share]
        return {
            "facts": np.array([*facts, seen.only_the_top, *seen.vegetation_classes], float),
            "fates": self.fates,
            "doubts": seen.doubts,
            "seams": np.array(seams, float).reshape(-1, 4 + MEASURES),
        }

    @classmethod
    def of(cls, key: Key, arrays: dict[str, Array], tiles: Sequence[int]) -> "BlockOutcome":
        if "fates" not in arrays:
            return cls(key, bool(arrays["facts"][0]))
        z_kind, classified, on_structures, wrong_share, only_top, *classes = arrays[
            "facts"
        ].tolist()
        pairs = arrays["seams"][:, :4].astype(np.int64).tolist()
        seams = {
            ((tiles[own], day), (tiles[other], other_day)): measures
            for (own, day, other, other_day), measures in zip(
                pairs, arrays["seams"][:, 4:], strict=True
            )
        }
        seen = Screening(
            arrays["doubts"],
            list(map(int, classes)),
            int(on_structures),
            seams,
            wrong_share,
            bool(only_top),
        )
        return cls(key, False, seen, arrays["fates"], int(z_kind), bool(classified))


Outcome = TileOutcome | BlockOutcome
