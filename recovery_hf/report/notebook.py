"""How a pair or a prediction draws itself in a notebook."""

from pathlib import Path

from markupsafe import Markup

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import SMALL
from recovery_hf.core.line_trees import parsed_trees
from recovery_hf.decoding.predictions import Prediction
from recovery_hf.pairs.pair import Pair, lang_of
from recovery_hf.report import pieces
from recovery_hf.report.pictures import ARC_KEY, arc_diagram
from recovery_hf.report.pieces import WORD_KEY, marked_words
from recovery_hf.report.sentence import broken_characters, counted_damage, sentence_arcs
from recovery_hf.scoring.arcs import have_trees
from recovery_hf.scoring.scores import reference_of

_STYLES = (Path(__file__).with_name("lines.css"), pieces.STYLE)


def pair_html(pair: Pair) -> str:
    return _styled(pieces.labelled(*_sides(pair)), *_arcs(pair, ""))


def prediction_html(found: Prediction) -> str:
    pair = found.pair
    answer = marked_words(found.prediction, reference_of(found)) if pair.text else found.prediction
    flags = [
        ("The line did not fit the model.", found.overlong),
        ("The answer reached the length limit.", found.cut),
        ("The model knew natural text before it was fine-tuned.", found.english_control),
    ]
    return _styled(
        pieces.labelled(*_sides(pair), (f"Prediction ({found.system})", answer)),
        WORD_KEY if pair.text else "",
        *(pieces.note(text, "notice") for text, is_set in flags if is_set),
        *_arcs(pair, found.prediction),
    )


def _sides(pair: Pair) -> list[tuple[str, str]]:
    return [(name, text) for name, text in (("Original", pair.text), ("Perturbed", pair.perturbed)) if text]


def _arcs(pair: Pair, prediction: str) -> list[str]:
    if not pair.text.strip():
        return []
    try:
        if pair.order is None:
            # An imported pair does not say where each word went.
            counts, pictures, note = [], [("The original", _parsed(pair.text, pair))], ""
        else:
            parse, note = sentence_arcs(pair, SMALL)
            if parse is None:
                return [pieces.note(note)]
            counts, pictures = counted_damage(parse), pieces.arcs_before_and_after(parse)
        # A parser's arcs do not compare with those of a treebank.
        if prediction.strip() and not have_trees([pair]):
            pictures.append(("The prediction, parsed anew", _parsed(prediction, pair)))
    except RecoveryError as error:
        return [pieces.note(f"No arcs are drawn. {error}")]
    notes = pieces.note(f"{note} {broken_characters(pair)}")
    return [pieces.tiles(*counts), pieces.side_by_side(*pictures), ARC_KEY, notes]


def _parsed(line: str, pair: Pair) -> Markup:
    [tree], _ = parsed_trees([line], SMALL, lang_of([pair]))
    arcs = [(word, head, tree[word].relation) for word, head in tree.arcs()]
    return arc_diagram([word.text for word in tree], arcs)


def _styled(*blocks: str) -> str:
    """The rules are nested, so that they touch nothing else in the notebook."""
    rules = Markup("".join(sheet.read_text("utf-8") for sheet in _STYLES))
    frame = Markup('<style>.recovery-hf {{ {} }}</style><div class="recovery-hf">{}</div>')
    return str(frame.format(rules, Markup(pieces.page(*blocks))))
