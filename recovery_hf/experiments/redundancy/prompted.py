"""A language model as a classifier: the log-likelihood of each answer, given the prompt."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from recovery_hf.core.reordering import by_length, continuation_nats, masked, padded, summed_nats

Ids = list[int]


def answer_scores(
    model: Any, tokenizer: Any, requests: Sequence[list[list[str]]], limit: int
) -> list[list[float] | None]:
    """A request is [prompt, answer] for each answer. One of over `limit` tokens gets None."""
    seq2seq = model.config.is_encoder_decoder
    control = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}

    def ids(text: str) -> Ids:
        plain = tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False)[
            "input_ids"
        ]
        # T5's own vocabulary spells `</s>`, so splitting special tokens is not enough to keep text as text.
        return [tokenizer.unk_token_id if seq2seq and piece in control else piece for piece in plain]

    # A causal model's prompt opens as its tokenizer would open it; T5's source and target both close.
    start = [] if seq2seq else tokenizer("")["input_ids"][:1]
    end = [tokenizer.eos_token_id] if seq2seq else []
    prompts = [start + ids(request[0][0]) + end for request in requests]
    answers = [[ids(" " * (not seq2seq) + answer) + end for _, answer in request] for request in requests]
    sizes = [len(prompt) + max(map(len, options)) for prompt, options in zip(prompts, answers, strict=True)]
    scores: dict[int, list[float]] = {}
    for batch in by_length(sizes, model.device, limit, 1024 if seq2seq else 256):
        pairs = [(prompts[index], answer) for index in batch for answer in answers[index]]
        nats = _decoded(model, pairs, len(answers[0])) if seq2seq else continuation_nats(model, pairs)
        scores.update(zip(batch, (-nats).view(len(batch), -1).tolist(), strict=True))
    return [scores.get(index) for index in range(len(requests))]


def _decoded(model: Any, pairs: list[tuple[Ids, Ids]], count: int) -> Tensor:
    """A prompt is encoded once for all its `count` answers."""
    source = masked([prompt for prompt, _ in pairs[::count]], model.device)
    states = model.get_encoder()(**source).last_hidden_state
    labels = padded([answer for _, answer in pairs], model.device)
    logits = model(
        encoder_outputs=(states.repeat_interleave(count, 0),),
        attention_mask=source["attention_mask"].repeat_interleave(count, 0),
        labels=labels,
        use_cache=False,
    ).logits
    return summed_nats(logits, labels)
