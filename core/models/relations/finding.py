"""Finds all the relations between a model's responses, and says them in words."""

from collections.abc import Sequence

import numpy as np

from ...errors import listing
from ...geo.arrays import Array
from ..plots import Observed
from .kinds import Relations
from .sizes import find_ratios, find_tree_means
from .sums import find_sums


def find_relations(responses: Sequence[Observed], held_out: Array) -> Relations:
    ratios = find_ratios(responses, held_out)
    return Relations(find_sums(responses), ratios, find_tree_means(responses, ratios))


def described(relations: Relations, responses: Sequence[Observed]) -> list[str]:
    names = np.array([response.name for response in responses])
    sentences = []
    for each in relations.sums:
        total, parts = names[each.total], names[each.parts].tolist()
        if not each.is_whole:
            sentences.append(f"{' + '.join(parts)} is never more than {total}.")
        elif len(parts) == 1:
            sentences.append(
                f"{parts[0]} is {f'{1 / each.factor:.4g} times ' * (each.factor != 1)}{total}."
            )
        else:
            sentences.append(f"{total} is the sum of {listing(parts, 40)}.")
    sentences += [
        f"{names[r.size]} follows from {names[r.numerator]} and {names[r.denominator]}."
        for r in relations.ratios
    ]
    return sentences
