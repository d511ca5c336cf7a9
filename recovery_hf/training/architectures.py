"""Any causal LM of `transformers`, with random weights, at the size that a recipe gives."""

from dataclasses import fields
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel, PreTrainedModel
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES as CAUSAL_TYPES

from recovery_hf.core.errors import RecoveryError, first_line, unknown
from recovery_hf.runs.config import check_limit
from recovery_hf.training.config import MOST_PARAMETERS, Pretraining, check_keys
from recovery_hf.training.muon import SparseRows

# These keep the proportion to the width that the architecture has by default.
_INNER_WIDTHS = ("intermediate_size", "ffn_dim", "ffn_hidden_size", "intermediate_size_mlp", "dff")


def random_network(recipe: Pretraining, vocabulary: int, eos: int) -> PreTrainedModel:
    name = recipe.architecture
    for kind in (name, *recipe.architecture_settings):
        if kind not in CAUSAL_TYPES:
            raise unknown("architecture", kind, CAUSAL_TYPES)
    own = recipe.architecture_settings.get(name, {})
    check_keys(f"architecture_settings.{name}", own, CONFIG_MAPPING[name])
    tokens = {"vocab_size": vocabulary, "bos_token_id": eos, "eos_token_id": eos}
    try:
        return _gpt2(recipe, tokens | own) if name == "gpt2" else _other(recipe, tokens | own)
    except Exception as error:  # Each architecture fails in its own way.
        raise RecoveryError(
            f"{name} cannot be pre-trained with these settings ({first_line(error.__cause__ or error)}). "
            f"Keys of its {CONFIG_MAPPING[name].__name__} go under architecture_settings.{name}."
        ) from error


def _gpt2(recipe: Pretraining, settings: dict[str, Any]) -> GPT2LMHeadModel:
    """With the attention settings of Kallini et al."""
    own: dict[str, Any] = {"activation_function": recipe.activation}
    own |= {"scale_attn_by_inverse_layer_idx": True, "reorder_and_upcast_attn": True}
    config = GPT2Config(**_sized(GPT2Config, recipe) | own | settings)
    network = GPT2LMHeadModel(config)
    network.transformer.wte.weight.data *= recipe.embedding_std / config.initializer_range
    network.transformer.wpe.weight.data *= recipe.position_std / config.initializer_range
    if recipe.position_init == "sinusoidal":
        half = recipe.width // 2
        frequencies = recipe.positions ** -(torch.arange(half) / half)
        angles = torch.arange(recipe.positions)[:, None] * 2.0 * frequencies
        waves = torch.cat([angles.sin(), angles.cos()], dim=1)
        network.transformer.wpe.weight.data[:, : 2 * half] = 2 * recipe.position_std * waves
    return network


def _other(recipe: Pretraining, settings: dict[str, Any]) -> PreTrainedModel:
    config_class = CONFIG_MAPPING[recipe.architecture]
    if {"text_config", "vision_config", "decoder"} & config_class.sub_configs.keys():
        raise RecoveryError("it takes more than text: give the type of its text model")
    config = config_class(**_sized(config_class, recipe) | settings)
    with torch.device("meta"):
        outline = AutoModelForCausalLM.from_config(config)
    check_limit("The number of parameters", outline.num_parameters(), MOST_PARAMETERS)
    if recipe.sparse_vocabulary:
        SparseRows(outline)  # Refuses a model whose output layer is its own.
    network = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    network.get_input_embeddings().weight.data.normal_(std=recipe.embedding_std)
    with torch.no_grad():
        first, second = network.eval()(torch.tensor([[5, 6, 7], [5, 6, 8]]), use_cache=False).logits
    if not torch.allclose(first[:2], second[:2], atol=1e-5):
        raise RecoveryError("it reads the tokens that it is to predict")
    return network.train()


def _sized(config_class: Any, recipe: Pretraining) -> dict[str, Any]:
    """The recipe under the names that this architecture has. Embeddings are tied, as GPT-2's are."""
    defaults: dict[str, Any] = {field.name: field.default for field in fields(config_class)}
    width, heads = recipe.width, recipe.heads
    wanted: dict[str, Any] = {"hidden_size": width, "tie_word_embeddings": True, "pad_token_id": None}
    wanted |= {"is_decoder": True, "attention_types": [[["global"], recipe.layers]], "n_groups": 1}
    for value, names in (
        (recipe.layers, ("num_hidden_layers", "decoder_layers")),
        (heads, ("num_attention_heads", "num_key_value_heads", "num_heads", "decoder_attention_heads")),
        (defaults.get("expand", 1) * width // heads, ("head_dim", "rotary_dim", "query_pre_attn_scalar")),
        (recipe.positions, ("max_position_embeddings", "max_seq_len")),
    ):
        wanted |= dict.fromkeys(names, value)
    usual_width = defaults.get(config_class.attribute_map.get("hidden_size", "hidden_size"))
    for name, usual in defaults.items():
        if name.endswith(_INNER_WIDTHS) and isinstance(usual, int) and usual_width:
            wanted[name] = max(1, round(usual / usual_width * width / 8)) * 8
        elif name.endswith(("dropout", "pdrop", "dropout_prob")) and isinstance(usual, float):
            wanted[name] = float(recipe.dropout)
    renamed = {config_class.attribute_map.get(name, name): value for name, value in wanted.items()}
    return {name: value for name, value in renamed.items() if name in defaults}
