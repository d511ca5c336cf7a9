"""What a language that orders words by their tree has to define, and what it gets for free."""

from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import Sentence, has_tree
from recovery_hf.languages.alignment import covering
from recovery_hf.languages.base import Line, Perturbed, Rejected, UnitLine
from recovery_hf.languages.parsing import ParsingLanguage

# spaCy's labels as Universal Dependencies relations. Some correspond only at one part of speech.
# fmt: off
_ENGLISH = {
    "ROOT": "root", "dobj": "obj", "dative NOUN": "iobj", "dative PROPN": "iobj", "dative PRON": "iobj",
    "nsubjpass": "nsubj:pass", "csubjpass": "csubj:pass", "auxpass": "aux:pass", "poss": "nmod:poss",
    "relcl": "acl:relcl", "prt": "compound:prt", "neg": "advmod", "predet": "det:predet", "oprd": "xcomp",
    "preconj": "cc:preconj", "npadvmod": "obl:unmarked", "intj": "discourse", "quantmod": "advmod",
    "aux PART": "mark",
}
_TIGER = {
    "sb": "nsubj", "sb VERB": "csubj", "oa": "obj", "oa2": "obj", "og": "obj", "da": "iobj", "ag": "nmod",
    "nk DET": "det", "nk ADJ": "amod", "nk NUM": "nummod", "mo ADV": "advmod", "mo VERB": "advcl",
    "ng": "advmod", "rc": "acl:relcl", "cp": "mark", "pm": "mark", "svp": "compound:prt", "ep": "expl",
    "app": "appos", "pnc": "flat", "cj": "conj", "cd": "cc", "ju": "cc", "par": "parataxis",
    "vo": "vocative", "dm": "discourse",
}
# fmt: on


def with_ud_names(words: Sentence) -> Sentence:
    """A parse of spaCy's, which calls its roots ROOT, under UD's names. Other trees stay as they are."""
    if not any(word.relation == "ROOT" for word in words):
        return words
    names = _ENGLISH | _TIGER
    if any(word.relation in _TIGER for word in words):
        names["cc"] = "obl"  # TIGER's is the complement of a comparative, not a conjunction.
    return Sentence(
        replace(
            word, relation=names.get(f"{word.relation} {word.pos}", names.get(word.relation, word.relation))
        )
        for word in words
    )


class TreeLanguage(ParsingLanguage):
    """Subclass this, give it a `name`, and define `order_words`. Its unit is the word by default.

    The tree is the corpus's own where it has one, and else that of the spaCy pipeline in the options.
    """

    _reads_relations = True

    def order_words(self, words: Sentence, rng: Generator) -> Sequence[int]:
        """The index of each word, in the new order.

        A word has `text`, `lemma`, `pos`, `features`, `relation` and `head`: an index, or None at a root.
        """
        raise NotImplementedError

    def perturb(self, line: Line, rng: Generator) -> Perturbed:
        assert line.words is not None, "call annotate first"
        # Only the rule sees the new names: the pair keeps the parse that is scored.
        words = with_ud_names(line.words) if self._reads_relations else line.words
        order = list(self.order_words(words, rng))
        if sorted(order) != list(range(len(words))):
            raise RecoveryError(f"its order is not a permutation of the {len(words)} words: {order[:30]}")
        if order and not (isinstance(line, UnitLine) and line.unit == "word"):
            ids_of = covering(line, [word.span[0] for word in words])
            order = [index for word in order for index in ids_of[word]]
        return Perturbed([line.ids[index] for index in order], order)

    def annotate(self, lines: Sequence[Line]) -> Sequence[Line | Rejected]:
        return [
            Rejected("its heads form a cycle, so it has no tree") if _has_cycle(line.words) else line
            for line in self._with_words(lines)
        ]

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        settings = super().settings(gold=gold)
        if self._reads_relations and not gold:
            settings["relations"] = "ud"
        return settings

    def _suffices(self, words: Sentence | None) -> bool:
        return has_tree(words)


class NoReorder(TreeLanguage):
    """Control: the words of the line's tree, in their own order."""

    name = "no-reorder"
    invertible = True
    _reads_relations = False

    def order(self, n: int, rng: Generator) -> Sequence[int]:
        return range(n)

    def order_words(self, words: Sentence, rng: Generator) -> Sequence[int]:
        return self.order(len(words), rng)


def _has_cycle(words: Sentence | None) -> bool:
    return words is not None and len(words.top_down()) < len(words)
