import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recovery_hf import Corpus, ParserOptions, get_language, perturb_lines
from recovery_hf.core.sentences import Sentence, Word
from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.passage import Passage
from recovery_hf.corpora.selection import read_passages
from recovery_hf.languages.base import Line
from recovery_hf.languages.hop import marker_of
from recovery_hf.pairs.perturb import perturb_passages

EOS = 50256
HOPS = ["no-hop", "token-hop", "word-hop"]
SMALL = ParserOptions(parser="en_core_web_sm")
VERB = "Number={}|Person=3|Tense=Pres|VerbForm=Fin"


def gold_pair(name, tagged):
    """`runs/run/Sing` is a hop verb with its lemma and number."""
    parts = [word.split("/") for word in tagged.split()]
    words = tuple(Word(p[0], p[1], VERB.format(p[2])) if p[1:] else Word(p[0], "", "") for p in parts)
    text = " ".join(word.text for word in words)
    spans = [found.span() for found in re.finditer(r"\S+", text)]
    passage = Passage(text, 1, Sentence(replace(w, span=span) for w, span in zip(words, spans, strict=True)))
    return perturb_passages(get_language(name), [passage], 0, [0])[0][0]


def test_all_oracle_sentences_match(shared, tmp_path):
    rows = [json.loads(line) for line in (shared / "oracles/kallini_hop.jsonl").open(encoding="utf-8")]
    assert len(rows) == 460
    blocks = (shared / "data/ud/en_ewt-ud-test.conllu").read_text(encoding="utf-8").strip().split("\n\n")
    by_id = {re.search(r"# sent_id = (\S+)", block)[1]: block for block in blocks}
    treebank = tmp_path / "oracle.conllu"
    treebank.write_text("".join(by_id[row["sent_id"]] + "\n\n" for row in rows), encoding="utf-8")
    passages = list(read_passages(Corpus(treebank, min_words=0)))
    for name in HOPS:
        made = perturb_passages(get_language(name), passages, 0, [0])
        for (pair,), row in zip(made, rows, strict=True):
            assert (pair.perturbed_ids, not pair.incomplete_hop) == (row[name], row["kept"]), pair.text


@pytest.mark.parametrize(
    ("name", "tagged", "perturbed", "incomplete"),
    [
        ("no-hop", "He does/do/Sing n't go", "He don't 🅂 go", True),
        ("word-hop", "He is/be/Sing a , b c Al 's d", "He be a , b c Al's 🅂 d", False),
        ("word-hop", "Dogs run//Plur far . !", "Dogs run far 🄿 . !", True),
        ("word-hop", "It is/be/Sing .", "It be 🅂 .", True),
        ("word-hop", "He says/say/Sing they go//Plur a b c d", "He say they go a b 🅂 c d 🄿", False),
        ("word-hop", "He says/say/Sing go//Plur a", "He say go a 🄿 🅂", True),
        ("token-hop", "It is/be/Sing a , b c d", "It be a , b c 🅂 d", False),
    ],
)
def test_where_markers_land(name, tagged, perturbed, incomplete):
    pair = gold_pair(name, tagged)
    assert (pair.perturbed, pair.incomplete_hop) == (perturbed, incomplete)


def test_spacy_takes_person_and_number_from_the_subject():
    expected = {
        "The dog barks.": "The dog bark 🅂 .",
        "The dogs are barking.": "The dogs be 🄿 barking .",
        "We are here and you know it.": "We are here and you know it .",
        "They sing and they don't dance.": "They sing 🄿 and they don't 🄿 dance .",
        "I like people who read books.": "I like people who read 🄿 books .",
        "There are two cats.": "There be 🄿 two cats .",
        "She walked  home.": "She walked home .",
    }
    assert [p.perturbed for p in perturb_lines(get_language("no-hop", SMALL), expected)] == [
        *expected.values()
    ]


def test_order_follows_the_words():
    (pair,) = perturb_lines(get_language("word-hop", SMALL), ["The dog chases a cat, then a bird."])
    sources = [GPT2.decode([pair.ids[at]]) if at >= 0 else None for at in pair.order]
    assert sources == ["The", " dog", " ch", " a", " cat", ",", " then", " a", None, " bird", "."]


@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(st.text(max_size=30), st.sampled_from(HOPS))
def test_any_text_stays_plain_text(noise, name):
    (pair,) = perturb_lines(
        get_language(name, SMALL), [f"She sees 🅂 and <|endoftext|> {noise}"], unit="token", lang="en"
    )
    assert GPT2.decode(pair.ids) == pair.text
    assert EOS not in pair.perturbed_ids
    assert [token >= GPT2.first_marker for token in pair.perturbed_ids] == [at == -1 for at in pair.order]
    sources = [at for at in pair.order if at >= 0]
    assert sources == sorted(sources)
    assert sources[-1] < len(pair.ids)
    assert "🅂" in GPT2.decode([token for token in pair.perturbed_ids if token < GPT2.first_marker])


def markers_in(tagged, features, lang="en"):
    """Each word is TEXT/HEAD/RELATION/POS, and the verbs have `features`. No parser is to be had."""
    words = []
    for text, head, relation, pos in (word.split("/") for word in tagged.split()):
        own = features if pos in ("VERB", "AUX") else ""
        words.append(
            Word(text, features=own, head=int(head) - 1 if int(head) else None, relation=relation, pos=pos)
        )
    language = get_language("no-hop", ParserOptions(parser="none")).for_lang(lang)
    (line,) = language.annotate([Line("", [], Sentence(words))])
    return {word.text: "🅂🄿"[marker_of(word)] for word in line.words if marker_of(word) is not None}


@pytest.mark.parametrize("features", ["Mood=Ind|Tense=Pres|VerbForm=Fin", "Mood=Ind|Number=Plur|Tense=Pres"])
@pytest.mark.parametrize(
    ("tagged", "markers"),
    [
        ("Trains/2/nsubj/NOUN pass/0/root/VERB", {"pass": "🄿"}),
        ("It/2/nsubj/PRON passes/0/root/VERB", {"passes": "🅂"}),
        ("We/2/nsubj/PRON pass/0/root/VERB", {}),
        ("Owls/3/nsubj/NOUN are/3/cop/AUX wise/0/root/ADJ", {"are": "🄿"}),
        ("They/2/nsubj/PRON come/0/root/VERB go/2/conj/VERB", {"come": "🄿", "go": "🄿"}),
        ("you/0/root/PRON who/3/nsubj/PRON sing/1/acl:relcl/VERB", {}),
        ("Owls/2/nsubj/NOUN can/0/root/AUX", {}),
        ("come/2/conj/VERB go/1/conj/VERB", {}),
    ],
)
def test_a_treebanks_verb_takes_what_it_lacks_from_its_subject(tagged, markers, features):
    assert markers_in(tagged, features) == markers


def test_only_english_verbs_are_completed_and_a_mood_shows_any_to_be_finite():
    tagged = "Ugglor/2/nsubj/NOUN sover/0/root/VERB"
    assert markers_in(tagged, "Mood=Ind|Tense=Pres|VerbForm=Fin", "sv") == {}
    tagged = "Eulen/2/nsubj/NOUN schlafen/0/root/VERB"
    assert markers_in(tagged, "Mood=Ind|Number=Plur|Person=3|Tense=Pres", "de") == {"schlafen": "🄿"}


@pytest.mark.parametrize(("features", "head"), [("", 1), ("Mood=Ind|Tense=Pres|VerbForm=Fin", None)])
def test_the_parser_completes_verbs_with_no_features_or_no_tree(features, head):
    noun = Word("Owls", features="Number=Plur", span=(0, 4), head=head, pos="NOUN")
    verb = Word("are", features=features, span=(5, 8), pos="AUX")
    words = Sentence([noun, verb, Word("wise", span=(9, 13), head=head, pos="ADJ")])
    (line,) = get_language("no-hop", SMALL).annotate([Line("Owls are wise", [], words)])
    assert list(map(marker_of, line.words)) == [None, 1, None]


@pytest.mark.parametrize("name", ["no-hop", "word-hop"])
def test_a_curly_apostrophe_hops_as_a_straight_one_does(name):
    lines = ["It's raining and she's here with us all day.", "He doesn't like the old red barn at all."]
    curly = [line.replace("'", "’") for line in lines]
    language = get_language(name, SMALL)
    wanted = [pair.perturbed.replace("'", "’") for pair in perturb_lines(language, lines)]
    assert [pair.perturbed for pair in perturb_lines(language, curly)] == wanted
    assert [pair.perturbed for pair in perturb_lines(language, curly, unit="token")] != wanted
