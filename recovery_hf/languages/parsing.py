"""What the languages that need a parse share: the choice of a parser.

spaCy imports torch, so it is imported only once a line needs parsing.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from recovery_hf.core.sentences import Sentence
from recovery_hf.core.units import is_visible
from recovery_hf.languages.base import Language, Line
from recovery_hf.languages.options import ParserOptions

if TYPE_CHECKING:
    from recovery_hf.core.pipelines import Parser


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
        lacking = [self._text_to_parse(line) for line in lines if not self._suffices(line.words)]
        if not lacking:
            return lines
        from recovery_hf.core.trees import parse_sentences

        parses = iter(parse_sentences(lacking, self._parser()))
        return [
            line if self._suffices(line.words) else replace(line, words=self._words(line, next(parses)))
            for line in lines
        ]

    def _text_to_parse(self, line: Line) -> str:
        return line.text

    def _words(self, line: Line, parsed: Sentence) -> Sentence:
        """The words that the rule is given, for a line that had to be parsed."""
        return parsed.keeping(lambda word: is_visible(word.text))
