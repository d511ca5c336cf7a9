"""What languages need besides their name. `--help` reads this, so it imports no rule."""

from dataclasses import dataclass
from typing import Literal

from recovery_hf.core.lang import AUTO
from recovery_hf.runs.config import option


@dataclass(frozen=True)
class ParserOptions:
    """The parsers behind the hop, phrase and tree languages, and the table behind `grammar-table`."""

    parser: str = option(
        AUTO, "A spaCy pipeline, by name or folder. auto picks one for the text, small a fast one."
    )
    phrases: Literal["benepar", "dependency"] = option(
        "benepar", "The parser that finds phrases, for the phrase shuffles."
    )
    benepar_model: str = option("benepar_en3", "The benepar model, by name or folder.")
    weights: str | None = option(
        None, "For grammar-table: a file with the columns relation, side and distance."
    )
