"""`pipeline("text-generation")` for recovery-hf's models: a perturbed line goes in, its original comes out.

The stock pipeline knows nothing of their prompt, positions and bag of words, and would write nonsense. This
file travels with each model, so it needs only `transformers`. It gives recovery-hf's own greedy answers.
"""

from collections.abc import Iterator, Mapping, Sequence
from inspect import signature
from itertools import chain, islice, pairwise
from typing import Any

import regex
import torch
from tokenizers import Tokenizer
from transformers import GenerationConfig, Pipeline
from transformers.utils import cached_file

# The ids of a token, a word or a character.
Unit = tuple[int, ...]
# Options of the stock pipeline that ask for what this one does anyway.
_AGREED = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1, "return_full_text": False}
_EXTRA_TOKENS = 5
_STARTS_A_CHARACTER = regex.compile(r"^\s|[^\s\p{Control}\p{Default_Ignorable_Code_Point}]")


class _Bag:
    """Holds `generate` to an order of `units`. A move is the part of a unit that has been written so far."""

    def __init__(self, units: Sequence[Unit]) -> None:
        self._unused, self._begun = list(units), Unit()
        self._parts = dict.fromkeys(unit[: end + 1] for unit in units for end in range(len(unit)))
        self._moves: dict[int, Unit] = {}

    def __call__(self, row: int, ids: torch.Tensor) -> list[int]:
        if self._moves:
            move = self._moves[int(ids[-1])]
            if self._begun and len(move) == 1:
                self._unused.remove(self._begun)
            self._begun = move
        begun, others = self._begun, list(self._unused)
        allowed = {unit[: len(begun) + 1] for unit in others if unit != begun and unit[: len(begun)] == begun}
        if begun in others:
            others.remove(begun)
            allowed |= {unit[:1] for unit in others}
        # Where two moves write the same piece, the one that comes first in the line wins.
        self._moves = {part[-1]: part for part in reversed(self._parts) if part in allowed}
        return list(self._moves)


class _Greedy(Pipeline):
    _load_tokenizer = True

    def __call__(self, lines: Any, **options: Any) -> Any:
        """`batch_size` and `max_new_tokens` change nothing: each line is decoded alone, and to its end."""
        return super().__call__(lines, **options | {"batch_size": 1})

    def _sanitize_parameters(self, max_new_tokens: Any = None, **options: Any) -> tuple[dict, dict, dict]:
        for name, value in options.items():
            if (name, value) not in _AGREED.items():
                raise ValueError(
                    f"This pipeline is greedy and gives the answer alone, so not {name}={value}."
                )
        return {}, {}, {}

    def _write(self, ids: list[int], limit: int, bag: Sequence[Unit], **inputs: Any) -> list[int]:
        """At most `limit` tokens; or, with a `bag`, all of that."""
        eos, start = self.tokenizer.eos_token_id, getattr(self.model.config, "decoder_start_token_id", None)
        # A base model may have brought settings for sampling.
        self.model.generation_config = GenerationConfig(
            eos_token_id=None if bag else eos, pad_token_id=eos, decoder_start_token_id=start
        )
        prompt = torch.tensor([ids], device=self.device)
        [output] = self.model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            max_new_tokens=sum(map(len, bag)) or limit,
            prefix_allowed_tokens_fn=_Bag(bag) if bag else None,
            **inputs,
        ).tolist()
        answer = output[1 if self.model.config.is_encoder_decoder else len(ids) :]
        return answer[:-1] if answer[-1] == eos and not bag else answer

    def postprocess(self, answer: dict[str, str]) -> list[dict[str, str]]:
        return [answer]


class RecoveryPipeline(_Greedy):
    """Takes a perturbed line as text, or a row of a pair dataset, which has the very tokens that moved."""

    def __init__(self, *args: Any, line_tokenizer: Tokenizer | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._facts = facts = self.model.config.recovery
        # Lines are perturbed in the ids of this tokenizer. The markers take the ids after its own.
        repo = facts["tokenizer_repo"] or self.model.name_or_path
        self._lines = line_tokenizer or Tokenizer.from_file(cached_file(repo, facts["tokenizer_file"]))
        self._lines.encode_special_tokens = True
        self._lines.no_truncation()
        self._lines.no_padding()
        self._markers = dict(enumerate(facts["markers"], self._lines.get_vocab_size()))
        self._vocabulary = self.tokenizer.get_vocab()

    def split(self, line: str) -> list[Unit]:
        """The units that the language moves. A marker is one too."""
        ids = {marker: id_ for id_, marker in self._markers.items()}
        units: list[Unit] = []
        for part in regex.split(r"(\L<markers>)", line, markers=list(ids)) if ids else [line]:
            units += [(ids[part],)] if part in ids else self._units(part)
        return units

    def join(self, units: Sequence[Unit]) -> dict[str, Any]:
        """A row that holds these units."""
        ids = list(chain(*units))
        text = self._text(list(self._spell(ids)))
        for marker in self._markers.values():
            text = text.replace(marker, f" {marker}")
        return {"perturbed": text, "perturbed_ids": ids, "units": list(map(len, units))}

    def _text(self, own_ids: list[int]) -> str:
        text = self.tokenizer.backend_tokenizer.decode(own_ids, skip_special_tokens=False)
        return text.removeprefix(" ") if self._facts["unit"] == "word" else text

    def _units(self, text: str) -> list[Unit]:
        kind, characters = self._facts["unit"], list(regex.finditer(r"\X", text))
        if kind == "word":
            return [self._encode(" " + word) or self._encode("?") for word in text.split()]
        if kind == "character":
            starts = [found.start() for found in characters if _STARTS_A_CHARACTER.search(found[0])]
            spans = pairwise([0, *starts[1:], len(text)] if text else [])
            return [self._encode(text[start:end]) or self._encode("?") for start, end in spans]
        tokens = self._lines.encode(text.rstrip(), add_special_tokens=False)
        edges, units, last = {found.start() for found in characters}, list[Unit](), 0
        for id_, (start, end) in zip(tokens.ids, tokens.offsets, strict=True):
            shares_a_character = start not in edges or not text[start:last].isascii()
            begun = units.pop() if units and kind == "subword" and shares_a_character else ()
            units.append((*begun, id_))
            last = end
        return units

    def _encode(self, text: str) -> Unit:
        return tuple(self._lines.encode(text, add_special_tokens=False).ids)

    def _spell(self, ids: Sequence[int]) -> Iterator[int]:
        """In the model's own ids. A token that it lacks takes several pieces."""
        for id_ in ids:
            token = self._markers.get(id_) or self._lines.id_to_token(id_)
            if token in self._vocabulary:
                yield self._vocabulary[token]
            elif token and self._vocabulary.keys() >= set(token.replace(" ", "Ġ")):
                pieces = self.tokenizer.backend_tokenizer.model.tokenize(token.replace(" ", "Ġ"))
                yield from (piece.id for piece in pieces)
            else:
                raise ValueError(f"This model cannot read the token with the id {id_}.")

    def preprocess(self, line: str | Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(line, Mapping):
            ids, sizes = iter(line["perturbed_ids"]), line.get("units") or [1] * len(line["perturbed_ids"])
            return {"units": [tuple(islice(ids, size)) for size in sizes]}
        if not isinstance(line, str) or self._facts["after"] in line.rstrip():
            raise ValueError("Give one perturbed line, with no prompt, or a row that has `perturbed_ids`.")
        return {"units": self.split(line)}

    def _forward(self, line: dict[str, Any]) -> dict[str, str]:
        facts, source = self._facts, list(self._spell(list(chain(*line["units"]))))
        moved = [unit for unit in line["units"] if unit[0] not in self._markers]
        if not self._lines.decode(list(chain(*moved)), skip_special_tokens=False).strip():
            return {"generated_text": ""}
        bag = [tuple(self._spell(unit)) for unit in moved]
        ids = [
            *self._spell(self._encode(facts["before"])),
            *source,
            *self._spell(self._encode(facts["after"])),
        ]
        positions = [*range(len(ids) - 1), facts["answer_position"] or len(ids) - 1]
        room = facts["positions"] - positions[-1] - 1
        if sum(map(len, bag)) >= room or len(ids) > (facts["answer_position"] or len(ids)):
            raise ValueError(f"The line does not fit the model's {facts['positions']} positions.")
        fixed = {}
        if facts["answer_position"] and "position_ids" in signature(self.model.forward).parameters:
            fixed = {"position_ids": torch.tensor([positions], device=self.device)}
        limit = min(len(source) + _EXTRA_TOKENS, room)
        answer = self._write(ids, limit, bag if facts["objective"] == "bag" else (), **fixed)
        return {"generated_text": self._text(answer)}


class ReorderingPipeline(_Greedy):
    """Takes a sentence's words in any order, with spaces between them."""

    def preprocess(self, line: str) -> dict[str, Any]:
        return {"words": line.split()}

    def _forward(self, line: dict[str, Any]) -> dict[str, str]:
        words, tokenizer = line["words"], self.tokenizer
        bag = [tuple(tokenizer.encode(w, add_special_tokens=False, split_special_tokens=True)) for w in words]
        if not words or not all(bag) or set(tokenizer.all_special_ids) & set(chain(*bag)):
            raise ValueError("The line is blank, or has a word that this model cannot read.")
        ids = [*chain(*bag), tokenizer.eos_token_id]
        keeps_to_bag = self.model.config.reordering_objective == "bag"
        answer = self._write(ids, len(ids) - 1 + _EXTRA_TOKENS, bag if keeps_to_bag else ())
        return {"generated_text": tokenizer.decode(answer, skip_special_tokens=True)}
