"""The `copy` system, which does nothing: the floor beside every score."""

from recovery_hf.pairs.pair import Pair


def copy_text(pair: Pair) -> str:
    """The perturbed line, each marker dropped with the space before it.

    Markers are told by their ids, so a marker character that stood in the original stays.
    """
    return pair.tokenizer.decode(pair.tokenizer.without_markers(pair.perturbed_ids))
