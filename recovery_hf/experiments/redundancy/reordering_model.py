"""Fine-tuning T5 to put scrambled words back in order."""

import logging
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from torch import Tensor
from transformers import set_seed

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.loading import SEQ2SEQ, from_folder, public_name
from recovery_hf.core.reordering import MAX_TOKENS, Seq2Seq, size
from recovery_hf.experiments.redundancy.bare import Bare
from recovery_hf.experiments.redundancy.recipes import ReorderingConfig
from recovery_hf.models.card import TEMPLATES
from recovery_hf.models.manifest import REORDERING_MODEL as KIND
from recovery_hf.pairs.dataset import PairDataset
from recovery_hf.runs.storage import write_text
from recovery_hf.training.arguments import processes
from recovery_hf.training.checkpoints import CHECKPOINTS, Checkpoints, claim_together
from recovery_hf.training.jobs import recipe_settings
from recovery_hf.training.schedule import Draw, length_grouped
from recovery_hf.training.trainer import Training, item_trainer

log = logging.getLogger(__name__)

_CARD = TEMPLATES.from_string(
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
""",
)
reordering_card = _CARD.render


def finetune_reorderer(config: ReorderingConfig, dataset: PairDataset, base: Path) -> Path:
    out = Path(config.out)
    if not from_folder("AutoConfig", base).is_encoder_decoder:
        raise RecoveryError(f"{config.base_model} is not an encoder-decoder. Give a T5 as base_model.")
    settings = recipe_settings(config) | {
        "base_model": public_name(config.base_model),
        "dataset": dataset.fingerprint,
    }
    with claim_together(out, KIND, settings) as finished:
        if finished:
            return out
        set_seed(config.seed)
        network = from_folder(SEQ2SEQ, base, dropout_rate=config.dropout)
        network.config.reordering_objective = config.objective
        network.config.reordering_base_model = None if Path(config.base_model).is_dir() else config.base_model
        if config.objective == "bag":
            # Rare words are met once or never; left alone, their rows stay comparable with the others'.
            network.get_input_embeddings().requires_grad_(False)
            network.get_output_embeddings().requires_grad_(False)
        model = Seq2Seq(network, from_folder("AutoTokenizer", base), "")
        columns = dataset.splits["train"].select_columns(["text", "perturbed"]).to_dict()
        texts = list(dict.fromkeys(columns["text"]))
        lines = dict(zip(texts, model.encode(texts), strict=True))
        pairs = [pair for pair in zip(*columns.values(), strict=True) if size(lines[pair[0]]) <= MAX_TOKENS]
        overlong, unknown = len(columns["text"]) - len(pairs), sum(map(model.has_unknown, lines.values()))
        if not pairs:
            raise RecoveryError(f"{config.dataset} has no training line of {MAX_TOKENS} tokens or fewer.")
        if overlong:
            log.warning("Skipping %d training pairs of over %d tokens.", overlong, MAX_TOKENS)
        if unknown:
            log.info("%d of %d training sentences hold characters that become <unk>.", unknown, len(texts))
        bare = cache(lambda: Bare(texts))

        def shown(draw: Draw) -> tuple[str, str]:
            chance = np.random.default_rng([config.seed, draw.step, draw.example]).random()
            return bare()(*pairs[draw.example]) if chance < config.bare_share else pairs[draw.example]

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
        Checkpoints(out, KIND, settings, facts).run(item_trainer(training, losses))
    return out
