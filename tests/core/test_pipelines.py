import pytest
import spacy
from spacy.training import Example

from recovery_hf import RecoveryError, load_metric
from recovery_hf.core import trees
from recovery_hf.core.lang import NoParser
from recovery_hf.core.pipelines import choose_parser, load_parser, parser_version
from recovery_hf.core.trees import parse_docs as parse

TEXTS = ["The dog  barks. She doesn't mind.\n", " ", "", "Ünïcode 🅁 stays.", "one"]
GERMAN = "Der Hund bellt laut"


def annotations(doc):
    return [
        (t.text_with_ws, t.head.i, t.dep_, t.tag_, t.pos_, t.lemma_, str(t.morph), bool(t.is_sent_start))
        for t in doc
    ]


def test_cached_parses_equal_spacys_own(parser, monkeypatch):
    wanted = [annotations(load_parser(parser)(text)) for text in TEXTS]
    assert list(map(annotations, parse(TEXTS, parser))) == wanted
    monkeypatch.setattr(trees, "_parse", lambda *_: pytest.fail("parsed twice"))
    assert list(map(annotations, parse(TEXTS, parser))) == wanted


def test_a_pipeline_loads_once_by_name_or_path(parser):
    nlp = load_parser(parser)
    assert load_parser(parser) is nlp
    assert parser_version(load_parser(nlp.path)) == parser_version(nlp)


def german(steps, **parser_config):
    """A German pipeline that has learned one sentence, or with no steps, has not."""
    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("de")
    nlp.add_pipe("parser", config={"min_action_freq": 1, **parser_config})
    gold = {"heads": [1, 2, 2, 2], "deps": ["nk", "sb", "ROOT", "mo"]}
    examples = [Example.from_dict(nlp.make_doc(GERMAN), gold)]
    optimizer = nlp.initialize(lambda: examples)
    for _ in range(steps):
        nlp.update(examples, sgd=optimizer)
    return nlp


def test_a_spacy_transformers_pipeline_in_another_language_serves(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *GERMAN.lower().split()]
    BertTokenizer(vocab={word: index for index, word in enumerate(words)}).save_pretrained(tmp_path / "bert")
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(tmp_path / "bert")
    encoder = {
        "@architectures": "spacy-transformers.Tok2VecTransformer.v3",
        "name": str(tmp_path / "bert"),
        "get_spans": {"@span_getters": "spacy-transformers.doc_spans.v1"},
        "tokenizer_config": {"use_fast": True},
        "pooling": {"@layers": "reduce_mean.v1"},
    }
    german(40, model={"tok2vec": encoder}).to_disk(tmp_path / "pipeline")
    result = load_metric("average_dependency_length").compute(
        predictions=[GERMAN], parser=tmp_path / "pipeline", per_line=True
    )
    assert result["per_line"]["adl"] == [1.0]
    parses = parse([GERMAN, ""], tmp_path / "pipeline")
    assert [[t.dep_ for t in doc] for doc in parses] == [["nk", "sb", "ROOT", "mo"], []]
    assert "parser:de_pipeline-0.0.0@" in result["signature"]


def test_pipelines_of_the_same_name_and_version_share_no_parses(tmp_path):
    untrained, trained = german(0), german(15)
    untrained.to_disk(tmp_path / "untrained")
    trained.to_disk(tmp_path / "trained")
    for first, second in ((untrained, trained), (tmp_path / "untrained", tmp_path / "trained")):
        assert annotations(parse([GERMAN], first)[0]) != annotations(parse([GERMAN], second)[0])


def test_a_pipeline_with_no_parser_is_refused(tmp_path):
    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    nlp.to_disk(tmp_path)
    for given in (nlp, tmp_path):
        with pytest.raises(RecoveryError, match=r"no dependency parser \(its components: sentencizer\)"):
            load_parser(given)


def test_what_is_no_pipeline_is_refused(tmp_path):
    with pytest.raises(RecoveryError, match=r"has no config\.cfg"):
        load_parser(tmp_path)
    (tmp_path / "config.cfg").write_text("rubbish")
    for given, message in [
        (tmp_path, "cannot be loaded"),
        (tmp_path / "missing", "is not a folder"),
        ("english", "such as en_core_web_sm"),
        ("numpy", "cannot be loaded"),
        (None, "must be a spaCy pipeline"),
    ]:
        with pytest.raises(RecoveryError, match=message):
            load_parser(given)


def test_a_line_over_the_parsers_limit_is_refused(parser):
    with pytest.raises(RecoveryError, match="1,000,002 characters"):
        parse(["a " * 500_001], parser)


def test_a_parser_must_be_for_the_texts_natural_language(parser):
    assert choose_parser("small", "en") == choose_parser(parser, "en") == "en_core_web_sm"
    with pytest.raises(RecoveryError, match=r"is for the natural language `en`.*--lang en") as refusal:
        choose_parser(parser, "de")
    assert not isinstance(refusal.value, NoParser)
    with pytest.raises(NoParser, match="--parser"):
        choose_parser("auto", "tr")
