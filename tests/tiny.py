"""Settings and stand-ins small enough to train in a second."""

import json
from pathlib import Path
from unittest.mock import patch

from matplotlib.figure import Figure

_SAVE_FIGURE = Figure.savefig

PRETRAIN = {
    **{"layers": 2, "width": 32, "heads": 2, "positions": 192, "vocabulary": 500},
    **{"block_size": 32, "batch_size": 8, "steps": 4, "warmup_steps": 1, "dropout": 0},
}
TRAIN = {"steps": 20, "batch_size": 8, "warmup_steps": 2, "save_every": 10, "validation_lines": 6}
# Laid over the quickstart preset.
STUDY = {
    "corpora": [{"source": "grammar", "first": 200}],
    "languages": ["partial-reverse", "local-shuffle-w3"],
    "test_size": 12,
    "controls": False,
    "pretrain": PRETRAIN | {"preset": "small"},
    "train": TRAIN | {"preset": "small"},
    "scoring": {"metrics": ["exact_match", "bleu", "f1", "adl"], "resamples": 100},
}


def undrawn_figures():
    """Figures are built, but saved empty. Drawing is half of a tiny study's time."""

    def save(figure, target, **options):
        if isinstance(target, Path):
            target.touch()

    return patch.object(Figure, "savefig", save)


def drawn_figures():
    return patch.object(Figure, "savefig", _SAVE_FIGURE)


def hub_tokenizer(name):
    """From the cache if it is there, since asking the Hub whether it has changed takes seconds."""
    from huggingface_hub import try_to_load_from_cache
    from transformers import AutoTokenizer

    files = ("config.json", "tokenizer_config.json", "tokenizer.json")
    cached = all(isinstance(try_to_load_from_cache(name, file), str) for file in files)
    return AutoTokenizer.from_pretrained(name, local_files_only=cached)


def kallini_stand_in(folder, markers=(), **size):
    """Random weights with the checkpoints' attention settings and marker vocabulary."""
    import torch
    from tokenizers import AddedToken
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    tokenizer = hub_tokenizer("openai-community/gpt2")
    tokenizer.add_tokens([AddedToken(marker, lstrip=True) for marker in markers])
    config = GPT2Config(
        vocab_size=len(tokenizer),
        scale_attn_by_inverse_layer_idx=True,
        reorder_and_upcast_attn=True,
        **{"n_layer": 2, "n_embd": 16, "n_head": 2} | size,
    )
    GPT2LMHeadModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def random_model(language="partial-reverse", objective="standard", answer_position=None, positions=128):
    """A recovery model with large random weights, so that its choices are far from ties.

    Its vocabulary is so small that most words are spelled in pieces.
    """
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    from recovery_hf import get_language
    from recovery_hf.core.tokens import GPT2
    from recovery_hf.models.prompt import Template
    from recovery_hf.models.recovery_model import Origin, RecoveryModel
    from recovery_hf.models.vocabulary import add_markers, make_tokenizer

    torch.manual_seed(0)
    info = get_language(language).info
    tokenizer = make_tokenizer(GPT2.encode("Fix this text:\nCorrected: The dog saw the cat in a to"), 330)
    add_markers(tokenizer, info.markers)
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_positions=positions,
        n_layer=2,
        n_embd=32,
        n_head=2,
        initializer_range=0.3,
        bos_token_id=tokenizer.eos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        scale_attn_by_inverse_layer_idx=True,
        reorder_and_upcast_attn=True,
    )
    origin, template = Origin("random", False, "none", True, 0), Template(answer_position=answer_position)
    return RecoveryModel(GPT2LMHeadModel(config).eval(), tokenizer, info, origin, objective, template)


def tiny_reorderer(folder, objective="bag"):
    """A reordering model trained for two steps from a random T5, which lies beside it as `t5`."""
    import torch
    from transformers import T5Config, T5ForConditionalGeneration

    from recovery_hf import Corpus, build_dataset, get_language
    from recovery_hf.experiments.redundancy.config import ReorderingConfig
    from recovery_hf.experiments.redundancy.training import train_reordering_model

    torch.manual_seed(0)
    tokenizer = hub_tokenizer("google-t5/t5-small")
    size = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **size)
    T5ForConditionalGeneration(config).save_pretrained(folder / "t5")
    tokenizer.save_pretrained(folder / "t5")
    build_dataset(get_language("word-shuffle"), Corpus("grammar", first=40), folder / "pairs")
    paths = {"base_model": str(folder / "t5"), "dataset": str(folder / "pairs"), "out": str(folder / "model")}
    return train_reordering_model(ReorderingConfig(**paths, steps=2, batch_size=4, objective=objective))


def losses(folder):
    return [entry["loss"] for entry in json.loads((folder / "loss.json").read_text())]


def assert_same_weights(first, second, **tolerance):
    import torch
    from safetensors.torch import load_file

    torch.testing.assert_close(
        *(load_file(folder / "model.safetensors") for folder in (first, second)), **tolerance
    )
