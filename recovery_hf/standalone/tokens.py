"""Inside the package, the helpers use the package's tokenizer. Beside a script lies a copy of its file."""

from recovery_hf.tokens import GPT2, Tokenizer

__all__ = ["GPT2", "Tokenizer"]
