"""Pre-training as Kallini et al. do it: a model from random weights, on perturbed lines joined by EOS."""

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from datasets import Dataset
from transformers import PreTrainedModel, set_seed
from trl import SFTConfig

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import GPT2, Unit
from recovery_hf.languages.base import MARKER
from recovery_hf.models.manifest import BASE_MODEL as KIND
from recovery_hf.models.prompt import Template
from recovery_hf.models.vocabulary import Vocabulary, add_markers, make_tokenizer, whole_tokenizer
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.perturb import is_hop
from recovery_hf.runs.storage import copy_files, fingerprint, write_manifest
from recovery_hf.training.architectures import random_network
from recovery_hf.training.arguments import processes
from recovery_hf.training.checkpoints import CHECKPOINTS, Checkpoints, claim_together
from recovery_hf.training.config import PretrainConfig, Pretraining, check_keys
from recovery_hf.training.examples import Example
from recovery_hf.training.jobs import HeldOut, settings_of, validation_sample
from recovery_hf.training.loss import unit_bits
from recovery_hf.training.schedule import Draw, shuffled
from recovery_hf.training.trainer import Training, causal_trainer

log = logging.getLogger(__name__)


def pretrain(config: PretrainConfig, dataset: PairDataset) -> Path:
    check_keys("sft", config.sft, SFTConfig)
    out, settings = Path(config.out), settings_of(config, dataset)
    lines = dataset.splits["train"].select_columns("perturbed_ids")
    vocabulary = _vocabulary(config, dataset, lines)
    stream = _joined(lines, vocabulary, config.seed)
    examples = _Blocks(stream, config.block_size)
    blocks = len(examples.lengths)
    if config.steps and not blocks:
        raise RecoveryError(
            f"The training split has {len(stream)} tokens, under one block. Lower block_size."
        )

    # Before the folder is claimed, which would store a mistyped architecture as its setting.
    set_seed(config.seed)
    network = random_network(config, len(vocabulary.tokenizer), vocabulary.eos)
    with claim_together(out, KIND, settings, config.sft, inherited=config.inherited) as finished:
        if finished:
            return out
        facts = {"language": asdict(dataset.language), "corpus": dataset.corpus, "tokens": len(stream)}
        facts |= dataset.tokenizer.entry | {"lang": dataset.lang, "inherited": config.inherited}
        if not config.steps:
            if processes().is_main_process:
                network.save_pretrained(out)
                vocabulary.tokenizer.save_pretrained(out)
                copy_files(dataset.tokenizer.files, out)
                write_manifest(out, KIND, settings, **facts, step=0)
            return out
        log.info(
            "Pre-training %.1fM parameters on %d blocks; the last %d tokens fill no block.",
            network.num_parameters() / 1e6,
            blocks,
            len(stream) - 1 - blocks * config.block_size,
        )
        schedule = shuffled(blocks, config.batch_size, config.seed)
        title, tokenizer = f"Pre-training on {dataset.language.name}", vocabulary.tokenizer
        training = Training(title, network, tokenizer, config, config.seed, schedule, out / CHECKPOINTS)
        sample = validation_sample(dataset, config.validation_lines)
        measure = partial(_measure, network, vocabulary, sample, is_hop(dataset.language), out)
        checkpoints = Checkpoints(out, KIND, settings, facts, config.keep_checkpoints, measure)
        checkpoints.run(causal_trainer(training, examples), config.sft)
    return out


def _measure(
    network: PreTrainedModel,
    vocabulary: Vocabulary,
    pairs: Sequence[Pair],
    hops: bool,
    out: Path,
    step: int,
    last: bool,
) -> None:
    if not pairs:
        return
    # The same weights, without the trainer's wrappers round `forward`, which may lower the precision.
    plain = copy.copy(network).eval()
    vars(plain).pop("forward", None)
    lines = [[*map(vocabulary.pieces, pair.perturbed_ids), (vocabulary.eos,)] for pair in pairs]
    bits = [None if line is None else float(line.sum()) for line in unit_bits(plain, vocabulary.eos, lines)]
    markers = _marker_test(plain, vocabulary.eos, pairs, lines) if hops else []
    network.train()
    # The dataset's tokens, not the model's pieces, so that a trimmed vocabulary does not flatter it.
    tokens = [len(pair.perturbed_ids) + 1 for pair in pairs]
    record = HeldOut(step, fingerprint([pair.text for pair in pairs]), bits, tokens, markers)
    if processes().is_main_process:
        record.write(out)
        if last and record.perplexity:
            fitting = len(bits) - bits.count(None)
            log.info("Held-out perplexity: %.1f, on %d of %d lines.", record.perplexity, fitting, len(bits))


def _marker_test(
    network: PreTrainedModel, start: int, pairs: Sequence[Pair], lines: Sequence[list[Unit]]
) -> list[float | None]:
    """At a line's first marker: the surprisal of the next token if the marker is left out, less its own.

    As in Kallini et al.'s second experiment, a line in which a hop fell short does not count.
    """
    prefixes = {}
    for index, (pair, line) in enumerate(zip(pairs, lines, strict=True)):
        if pair.order and MARKER in pair.order and not pair.incomplete_hop:
            place = pair.order.index(MARKER)
            prefixes[index] = line[: place + 1], [*line[:place], line[place + 1]]
    bits = unit_bits(network, start, [prefix for both in prefixes.values() for prefix in both])
    differences: list[float | None] = [None] * len(pairs)
    for index, marked, unmarked in zip(prefixes, bits[::2], bits[1::2], strict=True):
        if marked is not None and unmarked is not None:
            differences[index] = float(unmarked[-1] - marked[-1])
    return differences


class _Blocks:
    """A stream of tokens, cut into examples of one size."""

    def __init__(self, stream: np.ndarray, size: int) -> None:
        self._stream, self._size = stream, size
        self.lengths = [size] * ((len(stream) - 1) // size)

    def __call__(self, draws: Sequence[Draw]) -> list[Example]:
        size = self._size
        spans = [self._stream[draw.example * size : (draw.example + 1) * size + 1].tolist() for draw in draws]
        return [Example(span[:-1], range(size), span[1:]) for span in spans]


def _vocabulary(recipe: Pretraining, dataset: PairDataset, lines: Dataset) -> Vocabulary:
    source, markers = dataset.tokenizer, dataset.language.markers
    if source.name != GPT2.name:
        if recipe.vocabulary:
            log.info("`vocabulary` trims GPT-2's tokenizer alone, so the model has all of %s.", source.name)
        return Vocabulary(whole_tokenizer(source, markers), markers, source)
    if recipe.vocabulary:
        prompt = GPT2.encode(Template.before + Template.after)
        tokenizer = make_tokenizer([*prompt, *_commonest_first(lines, GPT2.first_marker)], recipe.vocabulary)
    else:
        tokenizer = make_tokenizer()
    add_markers(tokenizer, markers)
    return Vocabulary(tokenizer, markers, source)


def _commonest_first(lines: Dataset, size: int) -> list[int]:
    counts = np.zeros(size, dtype=np.int64)
    for batch in lines.with_format("arrow").iter(10_000):
        counts += np.bincount(batch["perturbed_ids"].combine_chunks().flatten(), minlength=size)[:size]
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()


def _joined(lines: Dataset, vocabulary: Vocabulary, seed: int) -> np.ndarray:
    def tokens() -> Iterator[int]:
        for batch in lines.shuffle(seed, keep_in_memory=True).iter(10_000):
            for ids in batch["perturbed_ids"]:
                yield from vocabulary.spell(ids)
                yield vocabulary.eos

    return np.fromiter(tokens(), dtype=np.int32)
