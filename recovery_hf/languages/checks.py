"""Holding a user's language to what it declares, since decoders and metrics rely on that."""

from numpy.random import Generator

from recovery_hf.core.errors import RecoveryError
from recovery_hf.languages.base import MARKER, Language, Line, Perturbed, reading
from recovery_hf.languages.plugins import describe_failure


def checked_perturb(language: Language, line: Line, rng: Generator) -> Perturbed:
    where = f"The language {language.name}, on the {len(line.ids)} tokens of {line.text[:60]!r},"
    try:
        made = language.perturb(line, rng)
        made = Perturbed(list(map(int, made.ids)), list(map(int, made.order)), made.incomplete_hop)
        fault = _fault(language, line, made)
    except Exception as error:
        raise RecoveryError(f"{where} failed: {describe_failure(error)}") from error
    if fault:
        raise RecoveryError(f"{where} {fault}.")
    return made


def _fault(language: Language, line: Line, made: Perturbed) -> str | None:
    if len(made.ids) != len(made.order):
        return f"gave {len(made.ids)} ids but an order of {len(made.order)}"
    sources = [index for index in made.order if index != MARKER]
    if language.permutes_ids and sorted(sources) != list(range(len(line.ids))):
        return f"gave an order that is not a permutation: {made.order[:30]}. Use each index once"
    for token, index in zip(made.ids, made.order, strict=True):
        if index == MARKER:
            if not 0 <= token - line.tokenizer.first_marker < len(language.markers):
                return "placed a marker (-1 in the order) that is not among its `markers`"
        elif not (0 <= index < len(line.ids) and 0 <= token < line.tokenizer.first_marker):
            return f"gave the id {token} at source index {index}, and one of them is out of range"
        elif language.permutes_ids and token != line.ids[index]:
            return "gave ids that differ from what its order says. If it rewrites, set permutes_ids = False"
    if language.invertible and list(reading(language, line.tokenizer).invert(made.ids)) != list(line.ids):
        return "is declared invertible, but `invert` does not give the line back"
    return None
