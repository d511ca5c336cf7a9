import gzip
from itertools import chain, repeat

import pytest

from recovery_hf import RecoveryError
from recovery_hf.core import lang
from recovery_hf.core.lang import checked_lang, find_lang
from recovery_hf.corpora.grammar import sentences

ENGLISH = "The baker opens her shop before the sun is up. "
RUSSIAN = "Пекарь открывает свою лавку ещё до восхода солнца. "


@pytest.mark.parametrize(
    ("code", "texts"),
    [
        (
            "en",
            [
                "Hello",
                "Men die.",
                "a b c d e",
                "12 + 7",
                "",
                "🙂🙂🙂",
                "I like 猫.",
                "José visited São Paulo.",
            ],
        ),
        ("en", ["Gabriel García Márquez wrote novels.", "Los Angeles grew.", "ases ch dogThe old"]),
        ("en", ["Hallo there", "Hallo, Mum!", "Ciao for now", "No problem", "Parents complain."]),
        ("de", ["Hallo Welt", "Guten Morgen"]),
        ("it", ["Ciao mondo"]),
        ("de", ["Die Katze trinkt Milch.", "Der Zug hält.", "WIR GEHEN NACH HAUSE."]),
        ("fr", ["Le chat dort.", "Merci beaucoup", "Nous allons au marche\u0301."]),
        ("es", ["Los niños juegan en el parque."]),
        ("ru", ["Кошка спит.", RUSSIAN]),
        ("zh", ["我喜欢猫。"]),
        ("ja", ["犬が寝ている。"]),
        ("el", ["Ο σκύλος κοιμάται."]),
    ],
)
def test_one_short_line(code, texts):
    assert {text: find_lang([text]) for text in texts} == dict.fromkeys(texts, code)


def test_a_script_that_the_model_does_not_know_is_not_english():
    assert find_lang(["ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ"]) != "en"


def test_the_whole_text_decides():
    assert find_lang(chain(repeat(ENGLISH, 2000), repeat(RUSSIAN, 5000))) == "ru"
    assert find_lang(chain(repeat(RUSSIAN, 2000), repeat(ENGLISH, 5000))) == "en"
    assert find_lang([ENGLISH * 70 + RUSSIAN * 150]) == "ru"


def test_plain_english_does_not_load_the_model(monkeypatch):
    monkeypatch.setattr(lang, "_odds_against_english", lambda _: pytest.fail("asked the model"))
    assert find_lang(sentences(300)) == find_lang([ENGLISH]) == "en"


def test_the_parallel_treebanks(shared):
    files = sorted((shared / "data/ud/pud").glob("*.gz"))
    assert len(files) == 14
    for file in files:
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            texts = [line.removeprefix("# text = ") for line in lines if line.startswith("# text = ")]
        assert find_lang(texts[:50]) == file.name[:2]


def test_a_code_is_shortened_or_refused():
    assert {checked_lang(code) for code in ("de", "DE", "de-AT", "de_CH", "deu")} == {"de"}
    for code in ("German", "", "d", False):
        with pytest.raises(RecoveryError, match="ISO 639"):
            checked_lang(code)
