"""Tiny causal LMs that are not GPT-2, with random weights."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from recovery_hf.corpora.grammar import sentences

SIZE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
LLAMA = {"intermediate_size": 16, "num_key_value_heads": 1}
ARCHITECTURES = {
    "llama": LLAMA,
    "gemma2": LLAMA | {"head_dim": 8, "sliding_window": 4, "final_logit_softcapping": 2.0},
    "cohere": LLAMA | {"logit_scale": 0.25},
    "granite": LLAMA | {"logits_scaling": 4.0},
    "gptj": {"rotary_dim": 4},
    "opt": {"ffn_dim": 16, "word_embed_proj_dim": 8, "init_std": 0.3},
    "bloom": {},
    "mamba": {"state_size": 4},
    "lfm2": LLAMA | {"layer_types": ["conv", "full_attention"]},
}
CHAT = (
    "{% for m in messages %}<turn>{{ m.role }}\n{{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<turn>assistant\n{% endif %}"
)


def network(kind, vocab_size=40):
    torch.manual_seed(0)
    ids = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
    config = AutoConfig.for_model(kind, vocab_size=vocab_size, **ids, **SIZE, **ARCHITECTURES[kind])
    model = AutoModelForCausalLM.from_config(config).eval()
    if (bias := model.get_output_embeddings().bias) is not None:
        torch.nn.init.normal_(bias)
    return model


def save_llama(folder, *, byte_level, chat=None):
    """Its tokenizer adds a start token. It is of GPT-2's kind, or of SentencePiece's."""
    backend = Tokenizer(models.BPE(unk_token="<unk>"))
    if byte_level:
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder, alphabet = decoders.ByteLevel(), pre_tokenizers.ByteLevel.alphabet()
        alphabet.remove("Ą")  # The byte 4, which SmolLM2 lacks too.
    else:
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        alphabet = list(map(chr, [10, *range(33, 127)]))
    special = ["<s>", "</s>", "<unk>", "<turn>"]
    trainer = trainers.BpeTrainer(
        vocab_size=330, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(sentences(50), trainer)
    backend.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 0)])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=chat
    )
    tokenizer.save_pretrained(folder)
    network("llama", len(tokenizer)).save_pretrained(folder)
    return str(folder)
