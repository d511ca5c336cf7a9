"""How often the natural language is misjudged: on a corpus, on single lines, and on their first words."""

import argparse
import random
from collections import Counter

from recovery_hf import Corpus
from recovery_hf.core.lang import find_lang
from recovery_hf.corpora.selection import read_passages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--lines", type=int, default=500, help="How many to draw from each corpus.")
    arguments = parser.parse_args()
    for source in arguments.corpora:
        texts = [passage.text for passage in read_passages(Corpus(source, min_words=0))]
        lines = random.Random(0).sample(texts, min(arguments.lines, len(texts)))
        print(f"{source}: {find_lang(texts)}")
        print("  one line   ", dict(Counter(find_lang([line]) for line in lines).most_common()))
        for count in (5, 3, 2):
            found = Counter(find_lang([" ".join(line.split()[:count])]) for line in lines)
            print(f"  {count} words    ", dict(found.most_common()))


if __name__ == "__main__":
    main()
