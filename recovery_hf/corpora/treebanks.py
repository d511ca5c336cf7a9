"""CoNLL-U and CoNLL-U Plus: each sentence's text, with its gold words and tree."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice

from conllu import Token, TokenList
from conllu.exceptions import ParseException
from conllu.parser import DEFAULT_FIELDS, parse_token_and_metadata
from rapidfuzz.distance import Levenshtein

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.sentences import Sentence, Word, has_tree
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import MAX_LINE_CHARACTERS, Passage, too_long

_COLUMNS = re.compile(r"#\s*global\.columns\s*=(.*)")
_LIFTED = ("cc", "case", "cop", "mark")


def read_conllu(lines: Iterable[str], name: str, dropped: Counter[str]) -> Iterator[Passage]:
    fields = list(DEFAULT_FIELDS)
    for filled, group in groupby(enumerate(lines, 1), key=lambda line: bool(line[1].strip())):
        if not filled:
            continue
        block = list(islice(group, MAX_LINE_CHARACTERS + 1))
        start = block[0][0]
        if len(block) > MAX_LINE_CHARACTERS:
            raise too_long(name, start)
        for number, line in block:
            declared = _COLUMNS.match(line)
            if declared:
                fields = declared[1].lower().split()
                if "form" not in fields:
                    raise RecoveryError(f"The columns at line {number:,} of {name} lack FORM, the words.")
            elif not line.startswith("#") and len(line.strip().split("\t")) != len(fields):
                need = f"it needs {len(fields)} fields and tabs"
                raise RecoveryError(f"Line {number:,} of {name} is not CoNLL-U: {need}.")
        try:
            sentence = parse_token_and_metadata("\n".join(line for _, line in block), fields)
        except (ParseException, ValueError) as error:
            raise RecoveryError(
                f"The sentence at line {start:,} of {name} is not CoNLL-U ({first_line(error)})."
            ) from None
        for index, token in enumerate(sentence, 1):
            token.setdefault("id", index)
        ids = [token["id"] for token in sentence if isinstance(token["id"], int)]
        if ids.count(1) > 1:
            raise RecoveryError(f"At line {start:,} of {name}, a blank line between sentences is missing.")
        # Where words were taken out of a treebank, the numbers of the rest have gaps.
        heads = {number: index for index, number in enumerate(ids)} | dict.fromkeys((None, 0, -1))
        if any(token.get("head") not in heads for token in sentence):
            raise RecoveryError(f"The sentence at line {start:,} of {name} has a HEAD that is no word's ID.")
        spelled, places = _spelled_out(sentence)
        # Some treebanks may not share their text, and hold `_` for every word.
        if len(places) > 1 and all(token["form"] == "_" for token in sentence):
            dropped["whose words are withheld"] += 1
        elif places:
            text = sentence.metadata.get("text") or spelled.rstrip()
            in_text = _alignment(spelled, text)
            words = (
                _word(token, (in_text[first], in_text[end - 1] + 1), multiword, heads[token.get("head")])
                for token, first, end, multiword in places
            )
            yield Passage(text, start, Sentence(words))


def _word(token: Token, span: tuple[int, int], multiword: str, head: int | None) -> Word:
    lemma, relation, pos, tag = (
        "" if token.get(name) in (None, "_") else token[name] for name in ("lemma", "deprel", "upos", "xpos")
    )
    features = "|".join(f"{key}={value}" for key, value in (token.get("feats") or {}).items())
    return Word(token["form"], lemma, features, span, head, relation, pos, tag, multiword)


def _spelled_out(sentence: TokenList) -> tuple[str, list[tuple[Token, int, int, str]]]:
    """The text that the tokens spell; and each word with its start, its end and its multiword token."""
    # A multiword token's id is such as (1, "-", 2), and an empty node's (8, ".", 1).
    words = [token for token in sentence if isinstance(token["id"], int)]
    ranges = {t["id"][0]: t for t in sentence if isinstance(t["id"], tuple) and t["id"][1] == "-"}
    text, places = "", list[tuple[Token, int, int, str]]()
    while len(places) < len(words):
        first = words[len(places)]
        token = ranges.get(first["id"], first)
        count = 1 if token is first else max(1, token["id"][2] - first["id"] + 1)
        parts = words[len(places) : len(places) + count]
        multiword = "" if token is first else token["form"]
        # The words of `don't` have characters of their own. Those of `du` share the token's.
        divides = "".join(word["form"] for word in parts) == token["form"]
        start = len(text)
        for word in parts:
            end = start + len(word["form"] if divides else token["form"])
            places.append((word, start, end, multiword))
            start = end if divides else start
        text += token["form"]
        if (token.get("misc") or {}).get("SpaceAfter") != "No":
            text += " "
    return text, places


def _alignment(spelled: str, text: str) -> list[int]:
    """The place in `text` of each character of `spelled`. The two differ where a treebank is loose."""
    places = []
    for step in Levenshtein.opcodes(spelled, text):
        places += [min(step.dest_start + k, step.dest_end) for k in range(step.src_end - step.src_start)]
    return [*places, len(text)]


def with_tree_options(
    passages: Iterable[Passage], corpus: Corpus, dropped: Counter[str]
) -> Iterator[Passage]:
    """Gold trees as Hahn, Jurafsky and Futrell (2020) use them: with function heads, or no punctuation."""
    trees, treeless = 0, 0
    for text, number, words, line_id in passages:
        if words is None:
            raise _no_trees(corpus)
        if not has_tree(words) or len(words.top_down()) < len(words):
            treeless += 1
            dropped["with no heads, or with a cycle of them"] += 1
            continue
        trees += len(words) > 1
        if corpus.function_heads:
            words = with_function_heads(words)
        if not corpus.punctuation:
            text, words = without_punctuation(text, words)
        if words:
            yield Passage(text, number, words, line_id)
        else:
            dropped["of punctuation alone"] += 1
    if treeless and not trees:
        raise _no_trees(corpus)


def with_function_heads(sentence: Sentence) -> Sentence:
    """A function word takes its head's head and relation, and the old head attaches to it."""
    words = list(sentence)
    for relation in _LIFTED:
        for index in range(len(words)):
            word = words[index]
            if word.head is not None and word.relation.partition(":")[0] == relation:
                head = words[word.head]
                words[index] = replace(word, head=head.head, relation=head.relation)
                words[word.head] = replace(head, head=index, relation=f"lifted_{relation}")
    return Sentence(words)


def without_punctuation(text: str, words: Sentence) -> tuple[str, Sentence]:
    """`punct` words go with their subtrees, from the text too. A space stands where they stood."""
    gone: set[int | None] = set()
    for index in words.top_down():
        if words[index].relation.partition(":")[0] == "punct" or words[index].head in gone:
            gone.add(index)
    numbers: dict[int | None, int] = {}
    kept, rewritten, end = list[Word](), "", 0
    for index, word in enumerate(words):
        if index not in gone:
            start, stop = word.span
            if rewritten and start > end:
                rewritten += " "
            # The words of a fused token share its characters, which are written once.
            rewritten += text[max(start, end) : stop]
            end, numbers[index] = max(end, stop), len(kept)
            kept.append(replace(word, span=(len(rewritten) - (end - start), len(rewritten) - (end - stop))))
    return rewritten, Sentence(replace(word, head=numbers.get(word.head)) for word in kept)


def _no_trees(corpus: Corpus) -> RecoveryError:
    flag = "--function-heads" if corpus.function_heads else "--no-punctuation"
    return RecoveryError(
        f"{flag} changes gold trees, and {corpus.name} has lines with none. Give a CoNLL-U file with heads."
    )
