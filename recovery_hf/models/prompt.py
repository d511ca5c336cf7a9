"""The prompt: `Fix this text:`, the perturbed ids, `\\nCorrected:`, and then the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from transformers import PreTrainedConfig, PreTrainedModel

from recovery_hf.models.vocabulary import Vocabulary

# For models such as BLOOM and Mamba, which have no limit of their own.
_POSITIONS = 8192


def positions_of(model: PreTrainedModel | PreTrainedConfig) -> int:
    """The longest sequence that it can take."""
    config = getattr(model, "config", model).get_text_config()
    return getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", _POSITIONS)


@dataclass(frozen=True)
class Template:
    """The text around the perturbed line, as a model's manifest records it.

    With `answer_position`, the prefix's last token always takes that position. The k-th answer token then
    lies at a fixed offset from the k-th input token, whatever the line's length.
    """

    before: str = "Fix this text:"
    after: str = "\nCorrected:"
    answer_position: int | None = None


@dataclass(frozen=True)
class Prefix:
    """What a model reads before it answers. The answer's positions run on from the last one here."""

    ids: list[int]
    positions: list[int]


class Prompt:
    """Builds prefixes in a model's own ids."""

    def __init__(self, vocabulary: Vocabulary, positions: int, template: Template = Template()) -> None:
        self.vocabulary, self.positions = vocabulary, positions
        self.answer_position = template.answer_position
        self.before = vocabulary.spell(vocabulary.source.encode(template.before))
        self.after = vocabulary.spell(vocabulary.source.encode(template.after))

    def prefix(self, perturbed_ids: Sequence[int]) -> Prefix:
        ids = self.before + self.vocabulary.spell(perturbed_ids) + self.after
        return Prefix(ids, [*range(len(ids) - 1), self.answer_position or len(ids) - 1])

    def room(self, input_pieces: int) -> int:
        """The most answer tokens, EOS included, that fit after an input of this many pieces."""
        length = len(self.before) + input_pieces + len(self.after)
        if self.answer_position is None:
            return self.positions - length
        return self.positions - self.answer_position - 1 if length <= self.answer_position else 0
