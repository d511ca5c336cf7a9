"""spaCy's parses of lines, cached on disk by text and pipeline."""

from collections.abc import Sequence
from functools import partial

import spacy
from spacy.language import Language
from spacy.tokens import Doc

from .batching import like_lengths
from .errors import RecoveryError
from .line_cache import cached
from .pipelines import Parser, load_parser, parser_version
from .sentences import Sentence, Word

# A parse as it is cached: a list for each of `Doc`'s arguments. Far cheaper to read back than a `Doc`.
Columns = dict[str, list]


def parse_sentences(texts: Sequence[str], parser: Parser) -> list[Sentence]:
    return [_sentence(columns) for columns in _parses(texts, load_parser(parser))]


def parse_docs(texts: Sequence[str], parser: Parser) -> list[Doc]:
    """The same parses as fresh `Doc`s, for code that needs spaCy's own view of them."""
    nlp = load_parser(parser)
    return [Doc(nlp.vocab, **found) if found["words"] else Doc(nlp.vocab) for found in _parses(texts, nlp)]


def _sentence(columns: Columns) -> Sentence:
    words, start = [], 0
    for index, text in enumerate(columns["words"]):
        relation = columns["deps"][index]
        word = Word(
            text=text,
            lemma=columns["lemmas"][index],
            features=columns["morphs"][index],
            span=(start, start + len(text)),
            head=None if relation == "ROOT" else columns["heads"][index],
            relation=relation,
            pos=columns["pos"][index],
            tag=columns["tags"][index],
        )
        words.append(word)
        start += len(text) + int(columns["spaces"][index])
    return Sentence(words)


def _parses(texts: Sequence[str], nlp: Language) -> list[Columns]:
    longest = max(map(len, texts), default=0)
    if longest > nlp.max_length:
        raise RecoveryError(
            f"A line has {longest:,} characters; the parser takes {nlp.max_length:,}. Split it."
        )
    version = f"trees-1 {parser_version(nlp)} {nlp.pipe_names} spacy-{spacy.about.__version__}"
    return cached("parses", version, texts, partial(_parse, nlp))


def _parse(nlp: Language, texts: list[str]) -> list[Columns]:
    # Transformer components fail on a batch with no tokens.
    parses = {"": _columns(nlp.make_doc(""))}
    for batch in like_lengths({index: len(text) for index, text in enumerate(texts) if text}, rows=64):
        lines = [texts[index] for index in batch]
        parses.update(zip(lines, map(_columns, nlp.pipe(lines, batch_size=len(lines))), strict=True))
    return [parses[text] for text in texts]


def _columns(doc: Doc) -> Columns:
    return {
        "words": [token.text for token in doc],
        "spaces": [bool(token.whitespace_) for token in doc],
        "heads": [token.head.i for token in doc],
        "deps": [token.dep_ for token in doc],
        "tags": [token.tag_ for token in doc],
        "pos": [token.pos_ for token in doc],
        "lemmas": [token.lemma_ for token in doc],
        "morphs": [str(token.morph) for token in doc],
    }
