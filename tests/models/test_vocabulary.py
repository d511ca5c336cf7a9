from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoTokenizer

from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.grammar import sentences
from recovery_hf.models.vocabulary import Vocabulary, add_markers, make_tokenizer, markers_of

TEXT = " ".join(sentences(20))
TRIMMED = Vocabulary(make_tokenizer(GPT2.encode(TEXT), 5000))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.text() | st.just("a <|endoftext|> 🅁"))
def test_any_text_comes_back_whole_from_a_trimmed_vocabulary(text):
    spelled = TRIMMED.spell(GPT2.encode(text))
    assert TRIMMED.text(spelled) == text and TRIMMED.eos not in spelled


def test_a_saved_trimmed_tokenizer_splits_kept_text_as_gpt2_does(tmp_path):
    tokenizer = make_tokenizer(GPT2.encode(TEXT), 5000)
    add_markers(tokenizer, ["🅁"])
    tokenizer.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    vocabulary = Vocabulary(loaded, markers_of(loaded))
    assert len(loaded) < 1000 and len(loaded.encode(TEXT)) == len(GPT2.encode(TEXT))
    assert loaded.encode(TEXT + " 🅁") == vocabulary.spell([*GPT2.encode(TEXT), GPT2.first_marker])
    assert loaded.decode(loaded.encode("Zażółć 語")) == "Zażółć 語"


def test_the_size_is_a_limit():
    assert 290 < len(make_tokenizer(GPT2.encode(TEXT), 300)) <= 300


def test_the_whole_vocabulary_keeps_gpt2s_ids():
    assert Vocabulary(make_tokenizer()).spell(range(GPT2.first_marker)) == list(range(GPT2.first_marker))
