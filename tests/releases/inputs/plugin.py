"""Languages as a user of 0.1.0 could write them. Datasets record their source, so it never changes."""

from dataclasses import replace

from recovery_hf import Language, Line, ParserOptions, Perturbed, get_language, register_language

PARSERS = ParserOptions("en_core_web_sm", "dependency")


@register_language
class MarkedTurn(Language):
    """The first token goes to the end, behind a marker."""

    name = "marked-turn"
    markers = ("🅃",)
    invertible = True

    def order(self, n, rng):
        return [*range(1, n), -1, 0]


@register_language
class OddLast(Language):
    """The tokens backwards, then a marker for each odd id."""

    name = "odd-last"
    markers = ("🄾",)
    invertible = True

    def perturb(self, line, rng):
        odd = sum(token % 2 for token in line.ids)
        return Perturbed([*line.ids[::-1], *[50257] * odd], [*reversed(range(len(line.ids))), *[-1] * odd])

    def invert(self, perturbed_ids):
        return [token for token in reversed(perturbed_ids) if token != 50257]


@register_language
class HeadShuffle(Language):
    """As many tokens as the line has words are shuffled, up to three."""

    name = "head-shuffle"

    def __init__(self):
        self.tokenizer = str.split

    def annotate(self, lines):
        return [replace(line, words=[(word, "", "") for word in self.tokenizer(line.text)]) for line in lines]

    def perturb(self, line, rng):
        head = min(len(line.words), 3)
        order = [*rng.permutation(head), *range(head, len(line.ids))]
        return Perturbed([line.ids[index] for index in order], order)

    def source_blocks(self, perturbed_ids):
        return [list(perturbed_ids[:3]), *([token] for token in perturbed_ids[3:])]

    def settings(self, *, gold=False):
        return {"splitter": self.tokenizer.__name__, "gold": str(gold)}


@register_language
class VerbTurn(Language):
    """The line turns by a count of what its words' lemmas and features hold."""

    name = "verb-turn"

    def annotate(self, lines):
        return get_language("no-hop", PARSERS).annotate(lines)

    def perturb(self, line, rng):
        finite = sum("VerbForm=Fin" in features for _text, _lemma, features in line.words)
        inflected = sum(word.text != word.lemma and bool(word.features) for word in line.words)
        order = [(index + finite + 2 * inflected) % len(line.ids) for index in range(len(line.ids))]
        return Perturbed([line.ids[index] for index in order], order)


@register_language
class PhraseTurn(Language):
    """Built-in languages do the work, on lines made here."""

    name = "phrase-turn"

    def annotate(self, lines):
        return get_language("phrase-shuffle", PARSERS).annotate(lines)

    def perturb(self, line, rng):
        phrases = [phrase for sentence in line.phrases for phrase in sentence]
        letters = sum(end - start for start, end in phrases[0])
        return get_language(f"local-shuffle-w{2 + letters % 3}").perturb(Line(line.text, line.ids), rng)
