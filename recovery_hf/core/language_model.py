"""What a causal language model expects before a text."""

from typing import Any


def start_ids(tokenizer: Any) -> list[int]:
    """What the tokenizer itself puts before a text: a start token for Llama and Gemma, nothing for GPT-2."""
    encoded = tokenizer("a", return_special_tokens_mask=True)
    return list(encoded["input_ids"][: encoded["special_tokens_mask"].index(0)])
