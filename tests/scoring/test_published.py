"""Every figure of the recovery paper that its files allow to be measured again."""

import pytest
import spacy
from spacy.language import Language
from spacy.tokens import DocBin

from recovery_hf.cli import main
from recovery_hf.scoring import published
from recovery_hf.scoring.published import reproduce


@Language.factory("stored_parses", assigns=["token.dep", "token.head"])
def stored_parses(nlp, name, path: str):
    """Plays back en_core_web_trf's parses, which take minutes to make."""
    docs = {doc.text: doc for doc in DocBin().from_disk(path).get_docs(nlp.vocab)}
    return lambda doc: docs[doc.text]


@pytest.mark.parametrize(
    ("corpus", "perplexity"),
    [
        ("bnc_spoken", False),
        pytest.param("bnc_spoken", True, marks=pytest.mark.slow),
        pytest.param("gutenberg", True, marks=pytest.mark.slow),
    ],
)
def test_the_figures_are_reproduced(shared, corpus, perplexity):
    data, nlp = shared / "data/study", spacy.blank("en")
    nlp.add_pipe("stored_parses", config={"path": str(data / f"parses/{corpus}.spacy")})
    figures = reproduce(data, [corpus], perplexity=perplexity, parser=nlp)
    assert len(figures) == 16 + 3 * perplexity
    assert [figure for figure in figures if not figure.agrees] == []


def test_the_command_fails_on_other_text_and_names_missing_files(parser, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(published.reproduce.__kwdefaults__, "parser", parser)
    command = ["metrics", "check", str(tmp_path), "--corpus", "gutenberg", "--no-perplexity"]
    assert main(command) == 2
    assert "1k_gutenberg.test" in capsys.readouterr().err
    (tmp_path / "1k_gutenberg.test").write_text("The dog chased a cat.\n")
    assert main(command) == 1
    out, err = capsys.readouterr()
    assert [cell.strip() for cell in out.splitlines()[2].split("|")[2:-1]] == [
        "natural, adl",
        "1.6000",
        "3.159",
        "3.16",
        "NO",
    ]
    assert "gutenberg_wordHop.json" in err
