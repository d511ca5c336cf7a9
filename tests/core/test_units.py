import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recovery_hf.core.units import is_visible, units_of

MARKS = ["\u200b", "\u200e", "\u200f", "\ufeff", "\xad", "\u2060", "\u202b", "\u2067", "\u061c", "\ufe0f"]
texts = st.lists(st.text(max_size=5) | st.sampled_from([*MARKS, " "]), max_size=8).map("".join)


@pytest.mark.parametrize("mark", MARKS)
def test_an_invisible_mark_is_no_unit(mark):
    text = f"{mark}we {mark} go{mark} {mark}on"
    assert [word.replace(mark, "") for word, _ in units_of(text, "word")] == ["we", "go", "on"]
    assert [part.replace(mark, "") for part, _ in units_of(text, "character")] == list("we  go on")


def test_a_mark_inside_a_word_or_an_emoji_stays():
    words = ["co\xadoperate", "می\u200cروم", "👩\u200d🔬"]
    assert [word for word, _ in units_of(" ".join(words), "word")] == words


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(texts)
def test_nothing_visible_is_lost(text):
    words, characters = units_of(text, "word"), units_of(text, "character")
    assert all(text[start:end] == part for part, (start, end) in words + characters)
    assert "".join(part for part, _ in characters) == text
    assert [*filter(is_visible, "".join(word for word, _ in words))] == [*filter(is_visible, text)]
