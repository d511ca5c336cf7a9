"""A treebank's sentences keep their spans, heads, relations and multiword tokens."""

from recovery_hf import Corpus, get_language
from recovery_hf.core.tokens import GPT2
from recovery_hf.core.trees import parse_sentences
from recovery_hf.corpora.selection import read_passages
from recovery_hf.pairs.perturb import perturb_passages

SPANISH = """\
1 Ana Ana PROPN _ _ 2 nsubj _ _
2 viene venir VERB _ Number=Sing|Person=3|Tense=Pres|VerbForm=Fin 0 root _ _
3-4 del _ _ _ _ _ _ _ _
3 de de ADP _ _ 5 case _ _
4 el el DET _ _ 5 det _ _
5 norte norte NOUN _ _ 2 obl _ _
6 de de ADP _ _ 7 case _ _
7 Chile Chile PROPN _ _ 5 nmod _ _
8 a a ADP _ _ 9 mark _ _
9-10 verlo _ _ _ _ _ _ _ SpaceAfter=No
9 ver ver VERB _ _ 2 advcl _ _
10 lo él PRON _ _ 9 obj _ _
10.1 ya ya ADV _ _ _ _ _ _
11 . . PUNCT _ _ 2 punct _ _
""".replace(" ", "\t")


def read(tmp_path, text):
    (tmp_path / "one.conllu").write_text(text, encoding="utf-8")
    [passage] = read_passages(Corpus(tmp_path / "one.conllu"))
    return passage


def written(passage):
    return " ".join(passage.text[slice(*word.span)] for word in passage.words)


def test_words_have_their_spans_and_their_tree(tmp_path):
    passage = read(tmp_path, SPANISH)
    assert written(passage) == "Ana viene del del norte de Chile a ver lo ."
    assert [word.multiword for word in passage.words if word.multiword] == ["del", "del", "verlo", "verlo"]
    assert len(passage.words.arcs()) == 10 and passage.words[1].head is None
    assert ("lo", "obj", "ver") in passage.words.triples()
    bare = passage.words.keeping(lambda word: word.pos not in ("ADP", "DET"))
    assert set(bare.triples()) < set(passage.words.triples()) and len(bare.arcs()) == 6


def test_spans_follow_a_text_that_is_spaced_or_spelled_otherwise(tmp_path):
    passage = read(tmp_path, "# text = Ana, eh,  viene del Norte de Chile a verlo\n" + SPANISH)
    assert written(passage).strip() == "Ana viene del del Norte de Chile a ver lo"


def test_heads_go_by_id_where_a_word_was_taken_out(tmp_path):
    passage = read(tmp_path, "".join(row for row in SPANISH.splitlines(True) if not row.startswith("6\t")))
    assert {("chile", "nmod", "norte"), ("lo", "obj", "ver")} <= set(passage.words.triples())


def test_every_word_of_a_hop_points_to_its_own_source(tmp_path):
    [[pair]] = perturb_passages(get_language("no-hop"), [read(tmp_path, SPANISH)], 0, [0])
    assert pair.perturbed == "Ana venir 🅂 de el norte de Chile a ver lo ."
    moves = [
        (GPT2.decode([token]), GPT2.decode([pair.ids[at]]))
        for token, at in zip(pair.perturbed_ids, pair.order, strict=True)
        if at >= 0
    ]
    assert {(" de", " del"), (" el", " del"), (" de", " de"), (" Chile", " Chile")} <= set(moves)
    assert [at for at in pair.order if at >= 0] == sorted(at for at in pair.order if at >= 0)


def test_every_gold_word_covers_its_own_characters(shared):
    for file in [shared / "data/ud/en_ewt-ud-test.conllu", *(shared / "data/ud/pud").glob("[dj]*.gz")]:
        for passage in read_passages(Corpus(file, min_words=0, first=100)):
            for word in passage.words:
                assert passage.text[slice(*word.span)].split() in (word.text.split(), [word.multiword])


def test_spacy_fills_the_same_type():
    [words] = parse_sentences(["The dogs  don't bark."], "en_core_web_sm")
    assert [word.span for word in words] == [(0, 3), (4, 8), (9, 10), (10, 12), (12, 15), (16, 20), (20, 21)]
    assert ("dogs", "nsubj", "bark") in words.triples() and words[5].head is None
