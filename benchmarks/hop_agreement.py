"""How often a spaCy pipeline finds the hop verbs, and their numbers, that a treebank's annotation gives."""

import argparse
from collections.abc import Sequence

from recovery_hf import Corpus
from recovery_hf.core.sentences import Word
from recovery_hf.core.trees import parse_sentences
from recovery_hf.corpora.selection import read_passages
from recovery_hf.languages.hop import marker_of, with_agreement


def targets(words: Sequence[Word]) -> dict[int, int]:
    """Each hop verb's marker, by the character at which the verb begins."""
    return {word.span[0]: marker for word in words if (marker := marker_of(word)) is not None}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("treebank", help="A CoNLL-U file.")
    parser.add_argument("--parser", default="en_core_web_trf")
    arguments = parser.parse_args()
    passages = list(read_passages(Corpus(arguments.treebank, format="conllu")))
    parses = parse_sentences([passage.text for passage in passages], arguments.parser)
    gold = [targets(passage.words or ()) for passage in passages]
    found = [targets(with_agreement(words)) for words in parses]
    lines = list(zip(gold, found, strict=True))
    both = sum(len(theirs.keys() & ours.keys()) for theirs, ours in lines)
    same_number = sum(len(theirs.items() & ours.items()) for theirs, ours in lines)
    print(f"{len(lines):,} sentences, {sum(map(len, gold)):,} gold verbs, parser {arguments.parser}")
    print(f"gold verbs found         {both / sum(map(len, gold)):.1%}")
    print(f"found verbs that are gold {both / sum(map(len, found)):.1%}")
    print(f"same number among those  {same_number / both:.1%}")
    print(f"sentences marked alike   {sum(theirs == ours for theirs, ours in lines) / len(lines):.1%}")


if __name__ == "__main__":
    main()
