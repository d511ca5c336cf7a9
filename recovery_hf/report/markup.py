"""Lines as HTML: a prediction marked word by word, and dependency arcs. `lines.css` styles both."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from unicodedata import east_asian_width

from markupsafe import Markup

from recovery_hf.standalone.words import scored_words

ARC_KEY = Markup(
    '<p class="arc-key">Arc length: <span class="short">1–2</span> <span class="medium">3–4</span> '
    '<span class="long">5 and more</span></p>'
)
WORD_KEY = Markup(
    '<p>Words are <span class="right">recovered</span> or <span class="wrong">wrong</span>.</p>'
)
_CHARACTER, _GAP, _LEVEL = 8.5, 18, 17


def marked_words(prediction: str, reference: str) -> Markup:
    """A word is recovered if it lies in a run that the two lines share, in the same order."""
    words, wanted = scored_words(prediction, reference), scored_words(reference, reference)
    runs = SequenceMatcher(None, words, wanted, autojunk=False).get_matching_blocks()
    right = {index for run in runs for index in range(run.a, run.a + run.size)}
    span, marked, end = Markup('{}<span class="{}">{}</span>'), [], 0
    for index, word in enumerate(words):
        start = prediction.index(word, end)
        space, end = " " * (0 < end < start), start + len(word)
        marked.append(span.format(space, "right" if index in right else "wrong", word))
    return Markup().join(marked) or Markup("<em>(empty)</em>")


def text_width(text: str) -> int:
    """In Latin letters. A Chinese or Japanese character is as wide as two."""
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


def arc_diagram(
    words: Sequence[str], arcs: Sequence[tuple[int, int, str]], ranks: Sequence[int] | None = None
) -> Markup:
    """An SVG of `arcs` (dependent, head, relation), with `words[i]` standing at place `ranks[i]`."""
    ranks = range(len(words)) if ranks is None else ranks
    placed = [word for _, word in sorted(zip(ranks, words, strict=True))]
    widths = [max(text_width(word), 4) * _CHARACTER + _GAP for word in placed]
    centres = [end - width / 2 for end, width in zip(accumulate(widths), widths, strict=True)]
    spans = sorted(
        ((ranks[word], ranks[head], label) for word, head, label in arcs), key=lambda a: abs(a[0] - a[1])
    )
    # Each arc goes one level above the shorter ones that it overlaps.
    taken, levels = [0] * len(words), []
    for start, end, _ in spans:
        left, right = sorted((start, end))
        levels.append(1 + max(taken[left:right], default=0))
        taken[left:right] = [levels[-1]] * (right - left)
    base = _LEVEL * max(levels, default=0) + 16
    arc = Markup(
        '<g class="{0}"><path d="M{1:.0f} {3}V{4}H{2:.0f}V{3}"/><path class="tip" d="M{2:.0f} {3}l-3 -6h6z"/>'
        '<text x="{5:.0f}" y="{6}">{7} {8}</text></g>'
    )
    parts = []
    for (start, end, label), level in zip(spans, levels, strict=True):
        length, top = abs(start - end), base - _LEVEL * level
        kind = "short" if length <= 2 else "medium" if length <= 4 else "long"
        x1, x2 = centres[start], centres[end] + (5 if start > end else -5)
        parts.append(arc.format(kind, x1, x2, base, top, (x1 + x2) / 2, top - 3, label, length))
    word = Markup('<text class="word" x="{:.0f}" y="{}">{}</text>')
    parts += [word.format(x, base + 17, text) for x, text in zip(centres, placed, strict=True)]
    frame = Markup(
        '<div class="arcs"><svg role="img" aria-label="{0}" width="{1:.0f}" height="{2}" '
        'viewBox="0 0 {1:.0f} {2}" style="--width:{1:.0f}px">{3}</svg></div>'
    )
    return frame.format(
        f"Dependency arcs over: {' '.join(placed)}", sum(widths), base + 26, Markup().join(parts)
    )
