from collections import Counter
from dataclasses import astuple

from recovery_hf.experiments.redundancy.grammar import check_sentences
from recovery_hf.runs.storage import fingerprint

SENTENCES = check_sentences()


def test_the_grammar_is_frozen():
    assert Counter((s.type, s.cue) for s in SENTENCES) == dict.fromkeys(
        [("A", "animacy"), ("A", "agreement"), ("B", "names"), ("B", "nouns")], 500
    )
    assert fingerprint(list(map(astuple, SENTENCES))) == "e00c9049bbc0e5ef"


def test_a_bag_of_words_has_one_type_a_sentence_or_two_of_type_b():
    bags = Counter(tuple(sorted(s.text.split())) for s in SENTENCES)
    texts = {s.text for s in SENTENCES}
    assert len(texts) == 2000
    for sentence in SENTENCES:
        assert sorted(sentence.text.split()) == sorted(sentence.mirror.split())
        assert bags[tuple(sorted(sentence.text.split()))] == {"A": 1, "B": 2}[sentence.type]
        assert (sentence.mirror in texts) == (sentence.type == "B")
