"""The tokenizer, as the `evaluate` modules have it."""

from recovery_hf.standalone.tokens import (
    END,
    GPT2,
    LINE_TOKENIZER,
    UNITS,
    Tokenizer,
    kept_tokenizer,
    tokenizer_of,
)

__all__ = ["END", "GPT2", "LINE_TOKENIZER", "UNITS", "Tokenizer", "kept_tokenizer", "tokenizer_of"]
