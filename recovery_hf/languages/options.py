"""What languages need besides their name."""

from dataclasses import dataclass
from typing import Literal

from recovery_hf.core.lang import AUTO
from recovery_hf.runs.config import option


@dataclass(frozen=True)
class ParserOptions:
    """The parsers behind the hop, phrase and tree languages, and the table behind `grammar-table`."""

    parser: str = option(AUTO, "The spaCy pipeline: a name, a folder, or auto or small for the text's own.")
    phrases: Literal["benepar", "dependency"] = option("benepar", "Where leaf phrases come from.")
    benepar_model: str = option("benepar_en3", "The benepar model, by name or folder.")
    weights: str | None = option(None, "For grammar-table: a table with relation, side and distance.")


@dataclass(frozen=True)
class Units:
    """What a rule moves, and the ids that stand for it."""

    unit: Literal["token", "word", "character"] | None = option(
        None, "What a rule moves: token, word or character. Default: token; word for the tree languages."
    )
    tokenizer: str | None = option(
        None, "A fast tokenizer's Hub id or folder; or bpe-N, to train one of N tokens. Default: GPT-2's."
    )
