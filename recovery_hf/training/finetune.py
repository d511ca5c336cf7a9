"""One run: fine-tune a base model to turn a language back into the original lines."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import torch
from accelerate.utils import gather_object
from transformers import GPT2LMHeadModel, TrainerCallback, set_seed
from trl import SFTConfig

from recovery_hf.core.errors import RecoveryError
from recovery_hf.decoding.predictions import predictions_path, write_predictions
from recovery_hf.decoding.recover import predict
from recovery_hf.models.card import model_card
from recovery_hf.models.manifest import KIND
from recovery_hf.models.prompt import Template, positions_of
from recovery_hf.models.recovery_model import Origin, RecoveryModel
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.pairs.pair import Pair
from recovery_hf.pairs.tokenizing import trained_size
from recovery_hf.runs.markdown import with_header
from recovery_hf.runs.storage import write_text
from recovery_hf.training.arguments import processes
from recovery_hf.training.base_model import BaseModel, find_base_model, lora_config, with_adapter
from recovery_hf.training.checkpoints import CHECKPOINTS, Checkpoints, claim_together
from recovery_hf.training.config import Finetuning, TrainConfig, check_keys
from recovery_hf.training.examples import Examples
from recovery_hf.training.jobs import Redraw, decoders_for, held_out_pairs, settings_of
from recovery_hf.training.schedule import short_first, shuffled
from recovery_hf.training.trainer import Training, causal_trainer

log = logging.getLogger(__name__)


def finetune(
    config: TrainConfig, dataset: PairDataset, redraw: Redraw | None, callbacks: Sequence[TrainerCallback]
) -> Path:
    out, decoders = Path(config.out), decoders_for(config, dataset.language)
    check_trainer_keys(config)
    base = find_base_model(config, dataset.language, dataset.tokenizer, dataset.lang)
    settings = settings_of(config, dataset) | base.settings
    with claim_together(out, KIND, settings, config.sft, inherited=config.inherited) as finished:
        if finished:
            return out
        set_seed(config.seed)
        model = _untrained(config, dataset, base)
        network, positions = model.network, positions_of(model.network)
        network.config.update(model.pipeline_config())
        # Rotary positions have no table, and need none.
        has_table = config.aligned_positions and isinstance(network, GPT2LMHeadModel)
        if has_table:
            _align_positions(network, len(model.prompt.before))
        wrapped = None
        if config.lora is not None:
            markers = base.tokenizer.convert_tokens_to_ids(list(dataset.language.markers))
            wrapped = with_adapter(network, config.lora, base.name, markers, ["wpe"] if has_table else [])
        examples = Examples(dataset.splits["train"], model.prompt, config.objective, redraw)
        if not len(examples):
            raise RecoveryError(f"No training line fits the model's {positions} positions.")
        if examples.overlong:
            log.warning(
                "%d of %d training lines do not fit the model's %d positions, and are left out.",
                *(examples.overlong, len(dataset.splits["train"]), positions),
            )
        model = replace(model, origin=replace(model.origin, training_lines=len(examples)))
        held_out = held_out_pairs(dataset, config.validation_lines)

        def on_checkpoint(step: int, last: bool) -> None:
            for split, decoder in product(held_out, decoders):
                if split != "test" or config.test_every_checkpoint or last:
                    path = predictions_path(out, step, split, decoder)
                    _predict_together(model, held_out[split], decoder, config, path)
            if processes().is_main_process:
                card = model_card(model.facts(), settings=settings)
                write_text(out / "README.md", with_header({"language": [model.lang]}, card))

        if config.short_first:
            schedule = short_first(examples.lengths, config.batch_size, config.steps, config.seed)
        else:
            schedule = shuffled(len(examples), config.batch_size, config.seed)
        title = f"Fine-tuning on {dataset.language.name}"
        training = Training(
            title,
            network,
            base.tokenizer,
            config,
            config.seed,
            schedule,
            out / CHECKPOINTS,
            wrapped,
            callbacks,
        )
        trainer = causal_trainer(training, examples, config.label_smoothing, bag=config.objective == "bag")
        facts = {**model.facts(), "overlong_training_lines": examples.overlong, "inherited": config.inherited}
        tokens_at = cache(lambda step: sum(examples.lengths[draw.example] for draw in schedule(step)))
        checkpoints = Checkpoints(
            out, KIND, settings, facts, config.keep_checkpoints, on_checkpoint, tokens_at
        )
        checkpoints.run(trainer, config.sft)
    return out


def check_trainer_keys(recipe: Finetuning) -> None:
    """Only TRL and PEFT know which keys they take."""
    check_keys("sft", recipe.sft, SFTConfig)
    if recipe.lora is not None:
        lora_config(recipe.lora)


def _untrained(config: TrainConfig, dataset: PairDataset, base: BaseModel) -> RecoveryModel:
    network = base.load()
    hub_dataset = None if Path(config.dataset).exists() else config.dataset
    origin = Origin(base.name, base.english_control, dataset.corpus, dataset.synthetic, 0, hub_dataset)
    # A tokenizer that was trained on another natural language would spell the English prompt in bytes.
    template = Template("", "\n") if trained_size(dataset.tokenizer.name) else Template()
    if config.aligned_positions:
        template = replace(template, answer_position=positions_of(network) // 2)
    language, objective = dataset.language, config.objective
    return RecoveryModel(
        network, base.tokenizer, language, origin, objective, template, dataset.tokenizer, dataset.lang
    )


def _align_positions(network: GPT2LMHeadModel, first_input: int) -> None:
    """Start the answer's positions as the input's, plus one vector that tells the halves apart."""
    table = network.transformer.wpe.weight.data
    half = len(table) // 2
    answer_mark = torch.randn(table.shape[1]) * table[:half].std()
    table[half : 2 * half] = table[first_input : first_input + half].clone() + answer_mark


def _predict_together(
    model: RecoveryModel, pairs: Sequence[Pair], decoder: str, config: TrainConfig, path: Path
) -> None:
    """Each process decodes its share, and the main one writes them all."""
    state = processes()
    model.network.eval()
    with state.split_between_processes(list(pairs)) as share:
        predictions = gather_object(predict(model, share, decoder, config))
    model.network.train()
    if state.is_main_process:
        write_predictions(path, predictions)
