"""Gold trees as Hahn, Jurafsky and Futrell (2020) use them: with function heads, and with no punctuation."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import Sentence, Word, has_tree
from recovery_hf.corpora.corpus import Corpus
from recovery_hf.corpora.passage import Passage

_LIFTED = ("cc", "case", "cop", "mark")


def with_tree_options(
    passages: Iterable[Passage], corpus: Corpus, dropped: Counter[str]
) -> Iterator[Passage]:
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
            # The words of a fused token share its characters, which are written once.
            rewritten += " " * (bool(rewritten) and start > end) + text[max(start, end) : stop]
            end, numbers[index] = max(end, stop), len(kept)
            kept.append(replace(word, span=(len(rewritten) - (end - start), len(rewritten) - (end - stop))))
    return rewritten, Sentence(replace(word, head=numbers.get(word.head)) for word in kept)


def _no_trees(corpus: Corpus) -> RecoveryError:
    flag = "--function-heads" if corpus.function_heads else "--no-punctuation"
    return RecoveryError(
        f"{flag} changes gold trees, and {corpus.name} has lines with none. Give a CoNLL-U file with heads."
    )
