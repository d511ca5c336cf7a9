"""Tiny real models, made here: no test of this folder downloads anything."""

import json
import shutil
import string

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from recovery_hf.experiments.redundancy.config import redundancy_config

WORDS = "the a dog cat bird chased saw good bad film was very really not yes no"


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RECOVERY_HF_CACHE", str(tmp_path_factory.mktemp("cache")))


def save(model, folder, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tokenizer():
    """Like T5's: a unigram model that spells `</s>` itself, and knows only some characters."""
    pieces = [
        "<pad>",
        "</s>",
        "<unk>",
        "▁",
        *(f"▁{word}" for word in WORDS.split()),
        *string.ascii_letters,
        *".,?_:<>/",
    ]
    inner = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    inner.pre_tokenizer = pre_tokenizers.Metaspace()
    inner.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [("</s>", 1)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )


@pytest.fixture(scope="session")
def t5(tmp_path_factory, tokenizer):
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=len(tokenizer),
        d_model=32,
        d_kv=8,
        d_ff=64,
        num_layers=1,
        num_heads=4,
        decoder_start_token_id=0,
    )
    return save(transformers.T5ForConditionalGeneration(config), tmp_path_factory.mktemp("t5"), tokenizer)


@pytest.fixture(scope="session")
def english_t5(t5, tmp_path_factory):
    """As if it had been fine-tuned from the Hub's t5-small."""
    folder = shutil.copytree(t5, tmp_path_factory.mktemp("english") / "model")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"reordering_base_model": "google-t5/t5-small"}))
    return str(folder)


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory, tokenizer):
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_layer=1, n_head=2, n_embd=16, n_positions=64, initializer_range=0.3
    )
    return save(transformers.GPT2LMHeadModel(config), tmp_path_factory.mktemp("gpt2"), tokenizer)


@pytest.fixture(scope="session")
def roberta(tmp_path_factory, tokenizer):
    """Makes a random RoBERTa with the given head."""

    def make(head="RobertaForMaskedLM", **options):
        torch.manual_seed(0)
        sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 4}
        config = transformers.RobertaConfig(
            vocab_size=len(tokenizer),
            max_position_embeddings=41,
            pad_token_id=0,
            initializer_range=0.2,
            **sizes,
            **options,
        )
        return save(getattr(transformers, head)(config), tmp_path_factory.mktemp("roberta"), tokenizer)

    return make


@pytest.fixture
def unsampled(monkeypatch):
    """Independent draws stand in for the sampler, which takes seconds to compile and has its own tests."""

    def sample(model, centred, settings, seed):
        rng, count = np.random.default_rng(seed), settings.chains * settings.draws
        _, varying, tasks, *_ = model.args
        draws = {name: rng.normal(1, 0.1, count) for name in ("intercept", "pmi", "length")}
        for name in varying:
            draws[f"{name}_sd"] = rng.random(count)
            draws[f"task_{name}"] = rng.normal(1, 0.1, (count, tasks.max() + 1))
        return draws | {"item_correlation": rng.random(count)}, 0

    monkeypatch.setattr("recovery_hf.experiments.redundancy.regression._sample", sample)


@pytest.fixture
def own_task(tmp_path):
    """Makes a task of these rows, or of a file with this text."""

    def make(rows, file="task.jsonl", **settings):
        text = rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows)
        (tmp_path / file).write_text(text, encoding="utf-8")
        return redundancy_config(
            {"tasks": [{"name": "mine", "source": str(tmp_path / file), **settings}]}
        ).tasks[0]

    return make
