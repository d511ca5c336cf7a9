"""What languages need besides their name. `--help` reads this, so it imports no rule."""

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
