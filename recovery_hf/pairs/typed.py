"""Perturbed lines that come as text, with no ids."""

import re
from collections.abc import Sequence
from itertools import chain

from recovery_hf.core.tokens import Tokenizer
from recovery_hf.core.units import units_of
from recovery_hf.pairs.files import encode_marked
from recovery_hf.pairs.pair import Pair


def typed_pair(text: str, perturbed: str, markers: Sequence[str], tokenizer: Tokenizer) -> Pair:
    """The pair in the units of `tokenizer`. `text` is the original, or empty where that is unknown."""
    if tokenizer.moves_tokens:
        perturbed_ids = encode_marked(perturbed if text else perturbed.rstrip(), markers, tokenizer)
        return Pair(text, perturbed, tokenizer.encode(text), perturbed_ids, tokenizer=tokenizer)
    source = tokenizer.encode_units([unit for unit, _ in units_of(text, tokenizer.unit)])
    texts = _unit_texts(perturbed, markers, tokenizer.unit)
    marker_ids = {marker: (number,) for number, marker in enumerate(markers, tokenizer.first_marker)}
    moved = [
        marker_ids.get(unit, ids) for unit, ids in zip(texts, tokenizer.encode_units(texts), strict=True)
    ]
    ids, perturbed_ids = (list(chain.from_iterable(side)) for side in (source, moved))
    return Pair(text, perturbed, ids, perturbed_ids, tokenizer=tokenizer, units=list(map(len, moved)))


def _unit_texts(perturbed: str, markers: Sequence[str], unit: str) -> list[str]:
    """Perturbed words stand between spaces. A marker is a unit wherever it stands."""
    parts = re.split(f"({'|'.join(map(re.escape, markers))})", perturbed) if markers else [perturbed]
    texts = []
    for part in parts:
        if part in markers:
            texts.append(part)
        else:
            texts += part.split() if unit == "word" else [text for text, _ in units_of(part, unit)]
    return texts
