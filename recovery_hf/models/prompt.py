"""What a model reads before it answers: a prompt in ids for our models, and one in text for any other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from jinja2 import TemplateError
from transformers import PreTrainedConfig, PreTrainedModel

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.loading import context_limit, start_ids
from recovery_hf.models.vocabulary import KNOWN_MARKERS, Vocabulary
from recovery_hf.pairs.pair import Pair

# Stands for the message of that number while a chat template is filled in. These are private-use characters.
_SLOT = re.compile("\ue000([0-9]+)\ue001")
# For models such as BLOOM and Mamba, which have no limit of their own.
_POSITIONS = 8192


def positions_of(model: PreTrainedModel | PreTrainedConfig) -> int:
    """The longest sequence that it can take."""
    return context_limit(getattr(model, "config", model)) or _POSITIONS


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


@dataclass(frozen=True)
class Question:
    """A line as a model is asked it, counted in that model's tokens.

    The line has `size` tokens besides its `markers`, and `room` tokens fit after the prefix, EOS included.
    """

    prefix: Prefix
    size: int
    room: int
    markers: int = 0

    def after(self, ids: list[int]) -> "Question":
        """The same question, once the model has written `ids`."""
        start = self.prefix.positions[-1] + 1
        prefix = Prefix(self.prefix.ids + ids, [*self.prefix.positions, *range(start, start + len(ids))])
        return replace(self, prefix=prefix, room=self.room - len(ids))


class Prompt:
    """`Fix this text:`, the perturbed ids and `\\nCorrected:`, in a model's own ids."""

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


class TextPrompt:
    """For a model that we did not train: a template, solved examples, and perhaps a chat.

    Whatever the template and the lines hold is text: only a chat template makes control tokens.
    """

    def __init__(self, tokenizer: Any, template: str, shots: Sequence[Pair], chat: bool) -> None:
        self.tokenizer, self.template, self.shots, self.chat = tokenizer, template, shots, chat
        self._start = [] if chat else start_ids(tokenizer)
        # What stands before, between and after the questions and the answers.
        self._frame = self._chat_frame() if chat else ["", *["", "\n\n"] * len(shots), ""]
        special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
        self._controls = {*special, *tokenizer.all_special_tokens} - set(KNOWN_MARKERS)

    def prefix(self, pair: Pair, *, ordering: bool = False) -> Prefix:
        """The solved examples, and then the question for `pair`."""
        if ordering:
            # The shots' answers begin as an order does: a word has a space before it, a first token none.
            gap = " " if pair.tokenizer.unit == "word" else ""
        else:
            gap = "" if self.chat or self.template[-1].isspace() else " "
        texts = [text for shot in self.shots for text in (self._question(shot), gap + shot.answer)]
        texts.append(self._question(pair))
        parts = [self._frame[0], *chain.from_iterable(zip(texts, self._frame[1:], strict=True))]
        ids = self._start + self._encode_parts(parts)
        return Prefix(ids, list(range(len(ids))))

    def encode(self, text: str) -> list[int]:
        return self._encode_parts(["", text])

    def _question(self, pair: Pair) -> str:
        return self.template.replace("{input}", pair.perturbed)

    def _encode_parts(self, parts: Sequence[str]) -> list[int]:
        """The odd parts are the user's. Text is encoded whole, unless they spell out a control token."""

        def ids(text: str, plain: bool) -> list[int]:
            return self.tokenizer.encode(
                text, add_special_tokens=False, split_special_tokens=plain, verbose=False
            )

        if not any(control in part for part in parts[1::2] for control in self._controls):
            return ids("".join(parts), False)
        if not self.chat:
            return ids("".join(parts), True)
        return [token for index, part in enumerate(parts) for token in ids(part, index % 2 == 1)]

    def _chat_frame(self) -> list[str]:
        count = 2 * len(self.shots) + 1
        messages = [
            {"role": "assistant" if index % 2 else "user", "content": f"\ue000{index}\ue001"}
            for index in range(count)
        ]
        try:
            # A model that thinks aloud first would use up the answer's few tokens.
            parts = _SLOT.split(
                self.tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
                )
            )
        except TemplateError as error:
            raise RecoveryError(f"The chat template fails ({first_line(error)}). Try --no-chat.") from error
        if parts[1::2] != list(map(str, range(count))):
            raise RecoveryError("The chat template does not show each message once. Try --no-chat.")
        return parts[::2]
