"""What the languages that need a parse share: their options, and the choice of a parser.

spaCy imports torch, so it is imported only once a line needs parsing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from recovery_hf.core.lang import AUTO
from recovery_hf.core.sentences import Sentence
from recovery_hf.core.units import is_visible
from recovery_hf.languages.base import Language, Line
from recovery_hf.runs.config import option

if TYPE_CHECKING:
    from recovery_hf.core.pipelines import Parser


@dataclass(frozen=True)
class ParserOptions:
    """The parsers behind the hop, phrase and tree languages, and the table behind `grammar-table`."""

    parser: str = option(AUTO, "The spaCy pipeline: a name, a folder, or auto or small for the text's own.")
    phrases: Literal["benepar", "dependency"] = option("benepar", "Where leaf phrases come from.")
    benepar_model: str = option("benepar_en3", "The benepar model, by name or folder.")
    weights: str | None = option(None, "For grammar-table: a table with relation, side and distance.")


class ParsingLanguage(Language):
    """Takes a line's annotation from its treebank where that suffices, and else from a parser."""

    def __init__(self, options: ParserOptions = ParserOptions()) -> None:
        self.options = options

    def parses(self, has_trees: bool) -> bool:
        return not has_trees

    def settings(self, *, gold: bool = False) -> dict[str, str]:
        return super().settings() | {"annotation": "gold" if gold else self._parser_version()}

    def _parser(self) -> "Parser":
        from recovery_hf.core.pipelines import choose_parser

        return choose_parser(self.options.parser, self._lang)

    def _parser_version(self) -> str:
        from recovery_hf.core.pipelines import load_parser, parser_version

        return parser_version(load_parser(self._parser()))

    def _with_words(self, lines: Sequence[Line]) -> Sequence[Line]:
        lacking = [line.text for line in lines if not self._suffices(line.words)]
        if not lacking:
            return lines
        from recovery_hf.core.trees import parse_sentences

        parses = iter(parse_sentences(lacking, self._parser()))
        return [
            line if self._suffices(line.words) else replace(line, words=self._words(line, next(parses)))
            for line in lines
        ]

    def _words(self, line: Line, parsed: Sentence) -> Sentence:
        """The words that the rule is given, for a line that had to be parsed."""
        return parsed.keeping(lambda word: is_visible(word.text))
