"""Fine-tuning RoBERTa, or any encoder, on a task."""

import logging
from dataclasses import asdict, replace
from pathlib import Path

import torch
import transformers
from torch import Tensor
from torch.nn.functional import cross_entropy

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import from_folder, public_name
from recovery_hf.experiments.redundancy.classifiers import (
    collate,
    encode,
    head_for,
    head_request,
    longest,
    token_limit,
)
from recovery_hf.experiments.redundancy.items import TaskData, digest
from recovery_hf.experiments.redundancy.recipes import ClassifierConfig
from recovery_hf.models.manifest import CLASSIFIER as KIND
from recovery_hf.runs.markdown import plain
from recovery_hf.runs.storage import write_text
from recovery_hf.training.arguments import processes
from recovery_hf.training.checkpoints import CHECKPOINTS, Checkpoints, claim_together
from recovery_hf.training.schedule import Draw, length_grouped
from recovery_hf.training.trainer import Training, item_trainer

log = logging.getLogger(__name__)

_INCIDENTAL = ("tasks_from", "data_dir", "out", "micro_batch_size")


def finetune_classifier(config: ClassifierConfig, data: TaskData, base: Path) -> Path:
    """The model's outputs carry the task's label names, so that it needs no `classifier_labels`."""
    task, kind, out = data.task, head_for(data.task), Path(config.out)
    name = public_name(config.base_model)
    settings = {key: value for key, value in asdict(config).items() if key not in _INCIDENTAL}
    settings |= {"base_model": name, "items": digest(data.items)}
    with claim_together(out, KIND, settings) as finished:
        if finished:
            return out
        transformers.set_seed(config.seed)
        index_of = {label: index for index, label in enumerate(data.labels)}
        network = from_folder(kind, base, id2label=dict(enumerate(data.labels)), label2id=index_of)
        tokenizer = from_folder("AutoTokenizer", base)
        if tokenizer.pad_token_id is None:
            raise RecoveryError(
                f"{config.base_model} has no padding token. Give an encoder, such as RoBERTa."
            )
        limit = token_limit(network, tokenizer)
        encoded = (
            (encode(tokenizer, head_request(task, item.cells, kind)), item.label) for item in data.items
        )
        examples = [(inputs, index_of[label]) for inputs, label in encoded if longest(inputs) <= limit]
        if not examples:
            raise RecoveryError(f"No training item of {task.name} fits the model's {limit} tokens.")
        if overlong := len(data.items) - len(examples):
            log.warning("Skipping %d training items of over %d tokens.", overlong, limit)

        def losses(draws: list[Draw]) -> Tensor:
            inputs, labels = zip(*(examples[draw.example] for draw in draws), strict=True)
            logits = network(**collate(tokenizer, list(inputs), kind, network.device)).logits.float()
            return cross_entropy(logits, torch.tensor(labels, device=logits.device), reduction="none")

        if processes().is_main_process:
            origin = f"Fine-tuned from {plain(name)} on {len(examples):,} items."
            write_text(out / "README.md", f"# A classifier for {plain(task.name)}\n\n{origin}\n")
        schedule = length_grouped([longest(inputs) for inputs, _ in examples], config.batch_size, config.seed)
        title, recipe = f"Fine-tuning on {task.name}", replace(config, steps=config.steps_for(len(examples)))
        training = Training(title, network, tokenizer, recipe, config.seed, schedule, out / CHECKPOINTS)
        facts = {"training_items": len(examples), "overlong_training_items": overlong}
        Checkpoints(out, KIND, settings, facts).run(item_trainer(training, losses))
    return out
