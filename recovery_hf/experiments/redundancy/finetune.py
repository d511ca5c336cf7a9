"""The two fine-tunings: a T5 that puts scrambled words back in order, and an encoder for a task."""

import logging
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import set_seed

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import SEQ2SEQ, from_folder, public_name
from recovery_hf.core.reordering import MAX_TOKENS, Seq2Seq, check_lang, size
from recovery_hf.experiments.redundancy import classifiers
from recovery_hf.experiments.redundancy.config import ClassifierConfig, Reordering, ReorderingConfig
from recovery_hf.experiments.redundancy.items import TaskData, digest, single_spaced
from recovery_hf.models.card import TEMPLATES
from recovery_hf.models.manifest import CLASSIFIER, REORDERING_MODEL
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.runs.markdown import plain
from recovery_hf.runs.storage import write_text
from recovery_hf.training.arguments import processes
from recovery_hf.training.checkpoints import CHECKPOINTS, Checkpoints, claim_together
from recovery_hf.training.jobs import recipe_settings
from recovery_hf.training.schedule import Draw, length_grouped
from recovery_hf.training.trainer import Training, item_trainer

log = logging.getLogger(__name__)

_INCIDENTAL = ("tasks_from", "data_dir", "out", "micro_batch_size")
reordering_card = TEMPLATES.from_string(
    """\
# A reordering model

A T5 that reads a sentence's words in a random order and gives the original order. It is the q(s given t) of
"When does word order matter and when doesn't it?", and the `reordering_model` of the `word_order_pmi` metric.

It was fine-tuned from {{ origin.base_model | plain }} on {{ "{:,}".format(origin.pairs_seen) }} draws from
{{ "{:,}".format(origin.training_pairs) }} `word-shuffle` pairs of {{ origin.corpus | plain }}
{{- ", which is synthetic text" if origin.synthetic }}.
The input is the scrambled words, joined by spaces, with no prompt.
{% if objective == "bag" %}

**Decode it within the bag of words.** In training, each step chose among the input's unused words. It never
learned to copy or to stop, so unconstrained generation gives nonsense.
`recovery_hf.load_reorderer` decodes it.
{% endif %}
"""
).render


def check_base_model(recipe: Reordering, base: Path, lang: str) -> None:
    config = from_folder("AutoConfig", base)
    if not config.is_encoder_decoder:
        raise RecoveryError(f"{recipe.base_model} is not an encoder-decoder. Give a T5 as base_model.")
    check_lang(recipe.base_model, config, lang, "the training's `base_model`")


def reorderer_settings(recipe: Reordering) -> dict[str, Any]:
    return recipe_settings(recipe) | {"base_model": public_name(recipe.base_model)}


def finetune_reorderer(config: ReorderingConfig, dataset: PairDataset, base: Path) -> Path:
    out, settings = Path(config.out), reorderer_settings(config) | {"dataset": dataset.fingerprint}
    check_base_model(config, base, dataset.lang)
    with claim_together(out, REORDERING_MODEL, settings) as finished:
        if finished:
            return out
        set_seed(config.seed)
        network = from_folder(SEQ2SEQ, base, dropout_rate=config.dropout)
        network.config.reordering_objective = config.objective
        network.config.reordering_base_model = None if Path(config.base_model).is_dir() else config.base_model
        network.config.reordering_lang = dataset.lang
        if config.objective == "bag":
            # Rare words are met once or never; left alone, their rows stay comparable with the others'.
            network.get_input_embeddings().requires_grad_(False)
            network.get_output_embeddings().requires_grad_(False)
        model = Seq2Seq(network, from_folder("AutoTokenizer", base), "")
        columns = dataset.splits["train"].select_columns(["text", "perturbed"]).to_dict()
        columns["text"] = list(map(single_spaced, columns["text"]))
        texts = list(dict.fromkeys(columns["text"]))
        lines = dict(zip(texts, model.encode(texts), strict=True))
        pairs = [pair for pair in zip(*columns.values(), strict=True) if size(lines[pair[0]]) <= MAX_TOKENS]
        overlong, unknown = len(columns["text"]) - len(pairs), sum(map(model.has_unknown, lines.values()))
        if not pairs:
            raise RecoveryError(f"{config.dataset} has no training line of {MAX_TOKENS} tokens or fewer.")
        if 2 * unknown > len(texts):
            raise RecoveryError(
                f"{config.base_model} reads {unknown:,} of the {len(texts):,} training sentences in part as "
                "<unk>. Give a `base_model` that knows their script."
            )
        if overlong or unknown:
            log.info("%d training pairs are too long, and %d sentences hold an <unk>.", overlong, unknown)
        inner = Counter(word.strip(",.") for text in texts for word in text.split()[1:])

        def shown(draw: Draw) -> tuple[str, str]:
            chance = np.random.default_rng([config.seed, draw.step, draw.example]).random()
            text, line = pairs[draw.example]
            return strip_position_cues(text, line, inner) if chance < config.bare_share else (text, line)

        def losses(draws: list[Draw]) -> Tensor:
            targets, sources = (model.encode(side) for side in zip(*map(shown, draws), strict=True))
            return model.nats(sources, targets, config.objective == "bag")

        recipe = replace(config, steps=config.steps_for(len(pairs)))
        facts = {
            "objective": config.objective,
            "origin": {
                "base_model": settings["base_model"],
                "corpus": dataset.corpus,
                "synthetic": dataset.synthetic,
                "training_pairs": len(pairs),
                "pairs_seen": recipe.steps * config.batch_size,
            },
            "overlong_training_pairs": overlong,
            "training_sentences_with_unknown": unknown,
        }
        if processes().is_main_process:
            write_text(out / "README.md", reordering_card(facts))
        schedule = length_grouped([size(lines[text]) for text, _ in pairs], config.batch_size, config.seed)
        title = "Training the reordering model"
        training = Training(title, network, model.tokenizer, recipe, config.seed, schedule, out / CHECKPOINTS)
        Checkpoints(out, REORDERING_MODEL, settings, facts).run(item_trainer(training, losses))
    return out


def strip_position_cues(text: str, scrambled: str, inner: Counter[str]) -> tuple[str, str]:
    """Both without the opening capital and the full stop, which give a word's place away.

    `inner` counts words after the first. A word that mostly has a capital there, as a name does, keeps it.
    """
    words, shuffled = text.split(), scrambled.split()
    first = words[0].strip(",.")
    if first[1:] == first[1:].lower() and inner[first.lower()] > inner[first]:
        shuffled[shuffled.index(words[0])] = words[0].lower()
        words[0] = words[0].lower()
    last = words[-1].removesuffix(".") or words[-1]
    shuffled[shuffled.index(words[-1])] = last
    return " ".join([*words[:-1], last]), " ".join(shuffled)


def finetune_classifier(config: ClassifierConfig, data: TaskData, base: Path) -> Path:
    """The model's outputs carry the task's label names, so that it needs no `classifier_labels`."""
    task, kind, out = data.task, classifiers.head_for(data.task), Path(config.out)
    name = public_name(config.base_model)
    check_lang(config.base_model, from_folder("AutoConfig", base), data.lang, "--base-model")
    settings = {key: value for key, value in asdict(config).items() if key not in _INCIDENTAL}
    settings |= {"base_model": name, "items": digest(data.items)}
    with claim_together(out, CLASSIFIER, settings) as finished:
        if finished:
            return out
        set_seed(config.seed)
        index_of = {label: index for index, label in enumerate(data.labels)}
        network = from_folder(kind, base, id2label=dict(enumerate(data.labels)), label2id=index_of)
        tokenizer = from_folder("AutoTokenizer", base)
        if tokenizer.pad_token_id is None:
            raise RecoveryError(f"{name} has no padding token. Give an encoder, such as RoBERTa.")
        limit, examples, sizes = classifiers.token_limit(network, tokenizer), [], []
        for item in data.items:
            inputs = classifiers.encode(tokenizer, classifiers.head_request(task, item.cells, kind))
            if classifiers.longest(inputs) <= limit:
                examples.append((inputs, index_of[item.label]))
                sizes.append(classifiers.longest(inputs))
        if not examples:
            raise RecoveryError(f"No training item of {task.name} fits the model's {limit} tokens.")
        overlong = len(data.items) - len(examples)
        if overlong:
            log.info("Skipping %d training items of over %d tokens.", overlong, limit)

        def losses(draws: list[Draw]) -> Tensor:
            inputs, labels = zip(*(examples[draw.example] for draw in draws), strict=True)
            logits = network(**classifiers.collate(tokenizer, list(inputs), kind, network.device)).logits
            return cross_entropy(logits.float(), torch.tensor(labels, device=logits.device), reduction="none")

        if processes().is_main_process:
            origin = f"Fine-tuned from {plain(name)} on {len(examples):,} items."
            write_text(out / "README.md", f"# A classifier for {plain(task.name)}\n\n{origin}\n")
        schedule = length_grouped(sizes, config.batch_size, config.seed)
        title, recipe = f"Fine-tuning on {task.name}", replace(config, steps=config.steps_for(len(examples)))
        training = Training(title, network, tokenizer, recipe, config.seed, schedule, out / CHECKPOINTS)
        facts = {"training_items": len(examples), "overlong_training_items": overlong}
        Checkpoints(out, CLASSIFIER, settings, facts).run(item_trainer(training, losses))
    return out
