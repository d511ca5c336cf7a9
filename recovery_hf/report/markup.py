"""A prediction as HTML, marked word by word. `lines.css` styles it."""

from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup
from rapidfuzz.distance import LCSseq

from recovery_hf.core.words import scored_words

WORD_KEY = Markup(
    '<p>Words are <span class="right">in order</span>, <span class="wrong">out of place or new</span>, or '
    '<del class="missing">left out</del>.</p>'
)
_WORD = Markup('{}<span class="{}">{}</span>')
_MISSING = Markup(' <del class="missing" title="left out">{}</del> ')


def marked_words(prediction: str, reference: str) -> Markup:
    """As many words as can be are in order. One that is left out stands where the reference has it."""
    words, wanted = scored_words(prediction, reference), scored_words(reference, reference)
    right, missing = _aligned(words, wanted)
    marked = [] if words else [Markup("<em>(empty)</em>")]
    end = 0
    for index, word in enumerate(words):
        start = prediction.index(word, end)
        space = " " if index and end < start else ""
        end = start + len(word)
        marked += map(_MISSING.format, missing.get(index, ()))
        marked.append(_WORD.format(space, "right" if index in right else "wrong", word))
    marked += map(_MISSING.format, missing.get(len(words), ()))
    if words and words == wanted and prediction != reference:
        marked.append(Markup(" <em>(the spacing differs)</em>"))
    return Markup().join(marked)


def _aligned(words: Sequence[str], wanted: Sequence[str]) -> tuple[set[int], dict[int, list[str]]]:
    """The places of a longest common subsequence in `words`, and the omissions before each place."""
    right, missing = set[int](), dict[int, list[str]]()
    lacking = Counter(wanted) - Counter(words)
    for step in LCSseq.opcodes(words, wanted):
        if step.tag == "equal":
            right.update(range(step.src_start, step.src_end))
            continue
        for word in wanted[step.dest_start : step.dest_end]:
            if lacking[word] > 0:
                lacking[word] -= 1
                missing.setdefault(step.src_end, []).append(word)
    return right, missing
