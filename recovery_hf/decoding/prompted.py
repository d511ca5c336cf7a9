"""A causal LM that we did not train. It reads the perturbed line as text, in a prompt."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from transformers import PreTrainedModel

from recovery_hf.core.errors import RecoveryError, check_kind
from recovery_hf.core.loading import CAUSAL, load, locate
from recovery_hf.core.tokens import Tokenizer
from recovery_hf.decoding.config import PAPER, Prompting
from recovery_hf.decoding.predictions import copy_text
from recovery_hf.decoding.stepper import check_steppable
from recovery_hf.languages.base import LanguageInfo
from recovery_hf.models.manifest import is_control, is_the_papers, locate_model
from recovery_hf.models.prompt import Question, TextPrompt, positions_of
from recovery_hf.models.recovery_model import RecoveryModel
from recovery_hf.models.vocabulary import Respelling, Vocabulary
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.tokenizing import folded

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PromptedModel:
    """`version` names the weights. An answer is one line, and `line_ends` are the tokens that break one."""

    network: PreTrainedModel
    prompt: TextPrompt
    dataset: PairDataset | None
    shots_seed: int
    english_control: bool
    version: str
    line_ends: frozenset[int]
    objective = "standard"
    # It was never trained on the bag's softmax, so orders are ranked by their true probability.
    renormalises = False

    @property
    def language(self) -> LanguageInfo | None:
        return self.dataset.language if self.dataset else None

    @property
    def stops(self) -> list[int]:
        """The tokens that end a text, a turn or a line."""
        ends = self.network.generation_config.eos_token_id
        stops = {self.prompt.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        return sorted(stops | self.line_ends)

    def ready_for(self, pairs: Sequence[Pair]) -> "PromptedModel":
        """With shots that are none of these lines."""
        old = self.prompt
        shots = _shots(self.dataset, len(old.shots), self.shots_seed, pairs)
        model = replace(self, prompt=TextPrompt(old.tokenizer, old.template, shots, old.chat))
        if model.question(Pair("", "", [], []), ordering=False).room <= 1:
            raise RecoveryError(
                f"The prompt with {len(shots)} shots fills the model's {positions_of(self.network):,} "
                "positions, so no line fits. Lower --shots, or shorten --prompt."
            )
        return model

    def question(self, pair: Pair, *, ordering: bool) -> Question:
        prefix, size = self.prompt.prefix(pair, ordering=ordering), len(self.prompt.encode(pair.perturbed))
        return Question(prefix, size, positions_of(self.network) - len(prefix.ids))

    def vocabulary(self, source: Tokenizer) -> Vocabulary:
        return Respelling(self.prompt.tokenizer, source=source)

    def text(self, ids: Sequence[int]) -> str:
        written = self.prompt.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        return written.lstrip().partition("\n")[0].rstrip()


# What a decoder is given. The two have the same properties and methods.
Model = RecoveryModel | PromptedModel


def prompt_model(
    model: str | Path,
    dataset: PairDataset | None = None,
    prompting: Prompting | None = None,
    revision: str | None = None,
) -> PromptedModel:
    """Any causal LM, ready for `recover`. `dataset` gives the language, and the pairs for the shots."""
    prompting, name = Prompting() if prompting is None else prompting, str(model)
    check_kind("prompting", prompting, Prompting)
    if dataset is not None:
        check_kind("dataset", dataset, PairDataset, "Open it with `load_pairs`.")
    shots = _shots(dataset, prompting.shots, prompting.shots_seed, ())
    if is_the_papers(name):
        control = bool(prompting.english_control)
    else:
        control = is_control(name, locate_model(model, revision, weights=False), prompting.english_control)

    loaded = load(locate(model, revision) if revision else model, CAUSAL)
    check_steppable(loaded.model)
    chat, has_chat = prompting.chat, bool(loaded.tokenizer.chat_template)
    if chat is None:
        chat = has_chat and prompting.prompt != PAPER
    elif chat and not has_chat:
        raise RecoveryError(f"{name} has no chat template. Leave out --chat.")
    template = prompting.template(is_the_papers(name))
    log.info("%s gets %d shots of %r%s.", name, len(shots), template, ", as a chat" if chat else "")
    prompt = TextPrompt(loaded.tokenizer, template, shots, chat)
    texts = loaded.tokenizer.batch_decode([[token] for token in range(len(loaded.tokenizer))])
    line_ends = frozenset(token for token, text in enumerate(texts) if "\n" in text)
    return PromptedModel(
        loaded.model, prompt, dataset, prompting.shots_seed, control, loaded.version, line_ends
    )


def _shots(dataset: PairDataset | None, count: int, seed: int, asked: Sequence[Pair]) -> list[Pair]:
    """Training pairs other than those `asked`, the same for every line. More shots keep what fewer had."""
    if not count:
        return []
    if dataset is None:
        raise RecoveryError("Shots come from a dataset's training split. Name one with --shots-from.")
    rows, taken = dataset.splits["train"], {key for pair in asked for key in _letters(pair)}
    order = np.random.default_rng(seed).permutation(len(rows)).tolist()
    pairs = (dataset.pair(rows[row]) for row in order)
    shots = list(islice((pair for pair in pairs if taken.isdisjoint(_letters(pair))), count))
    if len(shots) < count:
        raise RecoveryError(
            f"{count} shots were asked for, and there are {len(shots)} training pairs besides the input's "
            "own lines. Lower --shots, or give other lines as --shots-from."
        )
    return shots


def _letters(pair: Pair) -> set[str]:
    """Each side's letters and digits, sorted: the same for a near-copy, and for any perturbation of one."""
    sides = [folded(side).decode() for side in (pair.text, copy_text(pair)) if side]
    return {"".join(sorted(filter(str.isalnum, side))) for side in sides}
