"""Configs come and go in a shared dataset repository."""

from html import escape
from pathlib import Path
from unittest.mock import Mock

import pytest
from huggingface_hub import DatasetCard
from huggingface_hub.utils import validate_repo_id
from markdown_it import MarkdownIt
from treebanks import FRENCH, write_treebank

from recovery_hf import (
    Corpus,
    Publishing,
    RecoveryError,
    ScoreConfig,
    Splits,
    build_dataset,
    damage,
    get_language,
    load_pairs,
    publish_dataset,
)
from recovery_hf.core import pipelines
from recovery_hf.core.lang import NoParser
from recovery_hf.hub import sending
from recovery_hf.runs.markdown import plain
from recovery_hf.scoring.catalogue import CATALOGUE

SCORING = ScoreConfig(("f1",), "en_core_web_sm", resamples=100)
FLAGS = "--metrics", "f1", "--parser", "en_core_web_sm", "--resamples", "100"
THEIRS = {
    "README.md": b"---\nlicense: mit\nconfigs: [{config_name: raw, data_files: raw/*}]\n---\nMy own words.",
    "raw/a.txt": b"a b c\n",
}


@pytest.fixture
def make(tmp_path):
    def dataset(language, label="talk", **splits):
        out = tmp_path / f"dataset-{len(list(tmp_path.iterdir()))}"
        build_dataset(get_language(language), Corpus("grammar", label, first=60), out, Splits(**splits))
        return out

    return dataset


def card_of(hub):
    return DatasetCard(hub.repos["dataset", "me/pairs"].files()["README.md"].decode())


def defaults(hub):
    return {entry["config_name"]: entry.get("default", False) for entry in card_of(hub).data["configs"]}


def test_adding_a_config_keeps_the_others_and_one_default(hub, publish, make):
    first, second = make("full-shuffle", seed=7), make("word-shuffle")
    url = "https://user:secret@example.org/talk.txt?key=secret"
    assert publish("dataset", first, "me/pairs", "--license", "cc-by-4.0", "--source", url, *FLAGS)[0] == 0
    assert publish("dataset", second, "me/pairs", *FLAGS)[0] == 0
    assert defaults(hub) == {"talk_full-shuffle": True, "talk_word-shuffle": False}
    dataset, card = load_pairs("me/pairs", "talk_full-shuffle"), card_of(hub)
    assert dataset.pairs("train") == load_pairs(first).pairs("train")
    adl = next(
        s for s in damage(dataset.pairs("test"), dataset.language, SCORING) if s.metric == "exact_input_adl"
    )
    for fact in (
        "| source | https://example.org/talk.txt |",
        "| licence | cc-by-4.0 |",
        dataset.language.description,
        "| data seed | 7 |",
        f"{dataset.counts['train']} train",
        f"| input ADL | {adl.value:.2f} (",
    ):
        assert fact in card.text
    assert (card.data.license, card.data.language) == (["cc-by-4.0"], ["en"])
    assert plain(CATALOGUE["exact_surviving_arcs"].definition) in card.text

    # Replacing a config drops its old files, section and licence.
    smaller = make("full-shuffle", validation_share=0)
    publish(
        "dataset", smaller, second, "me/pairs", "--default", "talk_word-shuffle", "--license", "mit", *FLAGS
    )
    assert defaults(hub) == {"talk_full-shuffle": False, "talk_word-shuffle": True}
    assert "talk_full-shuffle/validation.parquet" not in hub.repos["dataset", "me/pairs"].files()
    assert card_of(hub).data.license == ["mit"] and card_of(hub).text.count("## talk_full-shuffle") == 1


def test_someone_elses_configs_and_words_stay(hub, make, tmp_path):
    hub.add("dataset", "me/pairs", THEIRS)
    folder, public = make("no-shuffle"), Publishing(public=True)
    with pytest.raises(RecoveryError, match="config raw that recovery-hf did not publish"):
        publish_dataset(folder, "me/pairs", public, config="raw", scoring=SCORING)
    publish_dataset(folder, "me/pairs", Publishing(dry_run=str(tmp_path / "dry")), scoring=SCORING)
    publish_dataset(folder, "me/pairs", public, scoring=SCORING)
    files = hub.repos["dataset", "me/pairs"].files()
    assert files["README.md"] == (tmp_path / "dry/datasets/me/pairs/README.md").read_bytes()
    assert files["raw/a.txt"] == THEIRS["raw/a.txt"] and "My own words." in card_of(hub).text
    assert defaults(hub) == {"raw": True, "talk_no-shuffle": False} and card_of(hub).data.license == ["mit"]

    hub.add("dataset", "me/bare", {"train.csv": b"text\na b c\n"})
    with pytest.raises(RecoveryError, match="would hide them"):
        publish_dataset(folder, "me/bare", public, scoring=SCORING)


def test_a_config_that_arrives_during_our_upload_is_kept(hub, make, monkeypatch):
    def operation(*file, make_operation=sending.CommitOperationAdd):
        if "raw/a.txt" not in hub.repos["dataset", "me/pairs"].files():
            hub.add("dataset", "me/pairs", THEIRS)
        return make_operation(*file)

    monkeypatch.setattr(sending, "CommitOperationAdd", operation)
    publish_dataset(make("no-shuffle"), "me/pairs", scoring=SCORING)
    assert list(defaults(hub)) == ["raw", "talk_no-shuffle"]


def test_a_corpus_name_stays_text_and_a_dry_run_needs_no_token(hub, make, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_TOKEN")
    name = "<b>x</b> [y](z) | *w* <!-- recovery-hf end -->"
    how = Publishing(dry_run=str(tmp_path / "dry"))
    [folder] = publish_dataset(make("no-shuffle", name), "me/pairs", how, config="mine", scoring=SCORING)
    page = MarkdownIt("commonmark").enable("table").render(DatasetCard.load(Path(folder, "README.md")).text)
    assert f"<td>{escape(name)}</td>" in page and not hub.calls


def test_a_treebank_is_measured_in_its_own_words_with_no_english_model(hub, publish, tmp_path):
    treebank = write_treebank(tmp_path / "french.conllu", FRENCH)
    dataset = build_dataset(
        "head-final", treebank, tmp_path / "pairs", Splits(validation_share=0, test_size=2)
    )
    assert publish("dataset", tmp_path / "pairs", "me/pairs", "--resamples", "100")[0] == 0
    card = card_of(hub).text
    assert "perplexity" not in card.lower()
    signatures = {s.signature for s in damage(dataset.pairs("test"), dataset.language) if s.value is not None}
    assert signatures and all(plain(signature.replace("1000", "100")) in card for signature in signatures)


def test_other_text_gets_its_language_and_no_english_measure(hub, publish, make, tmp_path, monkeypatch):
    monkeypatch.setattr(pipelines, "_published_parser", Mock(side_effect=NoParser("There is none.")))
    (tmp_path / "tale.txt").write_text(
        "".join(f"Рыбак чинит {n} старых сетей.\n" for n in range(30)), "utf-8"
    )
    build_dataset("full-reverse", tmp_path / "tale.txt", tmp_path / "pairs", Splits(test_size=4))
    assert publish("dataset", tmp_path / "pairs", "me/pairs", "--resamples", "100")[0] == 0
    card = card_of(hub)
    assert card.data.language == ["ru"]
    assert not [word for word in ("perplexity", "en_core", "ADL") if word in card.text]
    publish_dataset(make("no-shuffle"), "me/pairs", scoring=SCORING)
    assert card_of(hub).data.language == ["en", "ru"]


def test_corpora_named_in_another_script_do_not_replace_each_other(hub, make):
    for label in ("сказки", "письма", "сказки"):
        publish_dataset(make("no-shuffle", label), "me/pairs", scoring=SCORING)
    assert len(defaults(hub)) == 2 and all(map(str.isascii, defaults(hub)))
    for name in defaults(hub):
        validate_repo_id(f"me/study-{name}-seed-0")  # A study names its models so.
