"""A prompt in plain text, for a model that we did not train: a template, solved examples, perhaps a chat."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from jinja2 import TemplateError

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.language_model import start_ids
from recovery_hf.models.prompt import Prefix
from recovery_hf.models.vocabulary import KNOWN_MARKERS
from recovery_hf.pairs.pair import Pair

INPUT = "{input}"
# Stands for the message of that number while a chat template is filled in. These are private-use characters.
_SLOT = re.compile("\ue000([0-9]+)\ue001")


class TextPrompt:
    """Whatever the template and the lines hold is text: only a chat template makes control tokens."""

    def __init__(self, tokenizer: Any, template: str, shots: Sequence[Pair], chat: bool) -> None:
        self.tokenizer, self.template, self.shots, self.chat = tokenizer, template, shots, chat
        self._start = [] if chat else start_ids(tokenizer)
        # What stands before, between and after the questions and the answers.
        self._frame = self._chat_frame() if chat else ["", *["", "\n\n"] * len(shots), ""]
        special = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
        self._controls = {*special, *tokenizer.all_special_tokens} - set(KNOWN_MARKERS)

    @property
    def gap(self) -> str:
        """What stands between a question and its answer in running text."""
        return "" if self.chat or self.template[-1].isspace() else " "

    def prefix(self, pair: Pair, gap: str) -> Prefix:
        """The solved examples, each answer after `gap`, and then the question for `pair`."""
        texts = [text for shot in self.shots for text in (self._question(shot), gap + shot.answer)]
        texts.append(self._question(pair))
        parts = [self._frame[0], *chain.from_iterable(zip(texts, self._frame[1:], strict=True))]
        ids = self._start + self._encode_parts(parts)
        return Prefix(ids, list(range(len(ids))))

    def encode(self, text: str) -> list[int]:
        return self._encode_parts(["", text])

    def _question(self, pair: Pair) -> str:
        return self.template.replace(INPUT, pair.perturbed)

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
