"""Three kinds of classifier behind one call: sequence classification, multiple choice, and a prompted LM."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from recovery_hf.core.errors import RecoveryError, unknown
from recovery_hf.core.line_cache import cached
from recovery_hf.core.loading import CAUSAL, SEQ2SEQ, from_folder, load, locate, version_of
from recovery_hf.core.reordering import by_length, check_lang, continuation_nats, masked, padded, summed_nats
from recovery_hf.experiments.redundancy.items import Cells, TaskData
from recovery_hf.experiments.redundancy.tasks import Task, fill

MAX_INPUT_TOKENS = 2048
SEQUENCE, CHOICE = "AutoModelForSequenceClassification", "AutoModelForMultipleChoice"
_KINDS = {
    "ForSequenceClassification": SEQUENCE,
    "ForMultipleChoice": CHOICE,
    "ForConditionalGeneration": SEQ2SEQ,
    "ForCausalLM": CAUSAL,
    "LMHeadModel": CAUSAL,
}
Ids = list[int]
Scores = dict[int, list[float]]  # By request.
Request = list[list[str]]  # One or two texts for each sequence that the model reads or scores.


@dataclass(frozen=True)
class Classifier:
    """`labels` names the task's label for each of the model's outputs."""

    task: Task
    kind: str
    labels: list[str]
    version: str
    bf16: bool = False

    def request(self, cells: Cells) -> Request:
        if self.kind in (SEQUENCE, CHOICE):
            return head_request(self.task, cells, self.kind)
        prompt = fill(self.task.prompt or "", cells)
        answers = {label: fill(answer, cells) for label, answer in self.task.answers.items()}
        return [[prompt, answers.get(label, label)] for label in self.labels]

    def predict(self, items: Sequence[Cells]) -> list[str | None]:
        """None for an item that is too long for the model. Nothing is cut."""
        keys = [json.dumps(self.request(cells)) for cells in items]
        version = f"scores-1 {self.version}{' bf16' if self.bf16 else ''}"
        scores = cached("classifications", version, keys, self._scores)
        return [None if row is None else self.labels[row.index(max(row))] for row in scores]

    def _scores(self, keys: list[str]) -> list[list[float] | None]:
        loaded = load(str(self.task.classifier), self.kind)
        model, tokenizer = loaded.model, loaded.tokenizer
        score = answer_scores if self.kind in (SEQ2SEQ, CAUSAL) else self._head_scores
        # Under inference_mode, autocast would convert the weights again for each batch.
        with torch.no_grad(), torch.autocast(model.device.type, torch.bfloat16, enabled=self.bf16):
            scores = score(model, tokenizer, list(map(json.loads, keys)), token_limit(model, tokenizer))
        return [scores.get(index) for index in range(len(keys))]

    def _head_scores(self, model: Any, tokenizer: Any, requests: Sequence[Request], limit: int) -> Scores:
        encoded, scores = [encode(tokenizer, request) for request in requests], Scores()
        # Some models, such as GPT-2 with no padding token, take one sequence at a time.
        tokens = 0 if None in (tokenizer.pad_token_id, model.config.pad_token_id) else 512
        for batch in by_length(list(map(longest, encoded)), model.device, limit, tokens):
            inputs = collate(tokenizer, [encoded[index] for index in batch], self.kind, model.device)
            scores.update(zip(batch, model(**inputs).logits.tolist(), strict=True))
        return scores


def find_classifier(data: TaskData, bf16: bool = False) -> Classifier:
    """Check that the task's classifier fits it, without loading any weights."""
    task, name = data.task, str(data.task.classifier)
    folder = locate(name, weights=False)
    config = from_folder("AutoConfig", folder)
    check_lang(name, config, data.lang, "--classifier")
    architecture = (config.architectures or ["model"])[0]
    kind = next((kind for ending, kind in _KINDS.items() if architecture.endswith(ending)), None)
    if kind is None:
        raise RecoveryError(
            f"{name} is a {architecture}, which neither classifies nor answers prompts. "
            "Fine-tune it with `recovery-hf train-classifier`."
        )
    if kind in (SEQ2SEQ, CAUSAL):
        _check_prompt(task, data.labels)
    elif kind != head_for(task):
        needs = "a multiple-choice" if task.choices else "a sequence-classification"
        raise RecoveryError(f"{task.name} needs {needs} model or a prompted one, and {name} is neither.")
    labels = _mapped(task, config.id2label, data.labels) if kind == SEQUENCE else data.labels
    return Classifier(task, kind, labels, version_of(name, folder, "*"), bf16)


def _check_prompt(task: Task, labels: list[str]) -> None:
    if not task.prompt:
        raise RecoveryError(
            f"{task.classifier} is a language model, so the task {task.name} needs --prompt. "
            "Or choose a classifier that was trained for the task."
        )
    if task.answers and sorted(task.answers) != sorted(labels):
        raise RecoveryError(f"`answers` of {task.name} needs one entry for each label: {', '.join(labels)}.")
    for column in task.texts:
        if not any(f"{{{column}}}" in template for template in (task.prompt, *task.answers.values())):
            raise RecoveryError(f"The prompt of {task.name} never shows {{{column}}}, which is scrambled.")


def _mapped(task: Task, id2label: dict[int, str], labels: list[str]) -> list[str]:
    """Outputs are matched by name or by the user's map, never by position: checkpoints differ in order."""
    outputs, given = [id2label[index] for index in sorted(id2label)], task.classifier_labels
    for key in given:
        if key not in outputs and key not in map(str, id2label):
            raise unknown(f"label of {task.classifier}", key, outputs)
    names = {name.casefold(): name for name in labels}
    if given:
        names |= {value.casefold(): name for value, name in task.labels.items()}
    meanings = [given.get(name) or given.get(str(index), name) for index, name in enumerate(outputs)]
    mapped = [names.get(meaning.casefold(), "") for meaning in meanings]
    if set(mapped) != set(labels):
        raise RecoveryError(
            f"The labels of {task.classifier} ({', '.join(outputs)}) do not match those of {task.name} "
            f"({', '.join(labels)}). Give the task's label for each with --classifier-labels."
        )
    return mapped


def head_for(task: Task) -> str:
    if not task.choices and len(task.texts) > 2:
        raise RecoveryError(f"{task.name} has over two `texts`, so only a prompted model can classify it.")
    return CHOICE if task.choices else SEQUENCE


def head_request(task: Task, cells: Cells, kind: str) -> Request:
    if kind == SEQUENCE:
        return [[cells[column] for column in task.texts]]
    context, choices = fill(task.context or "", cells), [cells[column] for column in task.choices]
    if task.blank:
        return [[context.replace(task.blank, choice, 1)] for choice in choices]
    return [[context, choice] for choice in choices]


def encode(tokenizer: Any, request: Request) -> list[dict]:
    return [dict(tokenizer(*texts, split_special_tokens=True, verbose=False)) for texts in request]


def longest(encoded: list[dict]) -> int:
    return max(len(sequence["input_ids"]) for sequence in encoded)


def collate(tokenizer: Any, items: list[list[dict]], kind: str, device: Any) -> dict[str, Tensor]:
    sequences = [sequence for item in items for sequence in item]
    batch = tokenizer.pad(sequences, padding=len(sequences) > 1, padding_side="right", return_tensors="pt")
    shape = (len(items), len(items[0]), -1) if kind == CHOICE else (len(items), -1)
    return {name: values.view(shape).to(device) for name, values in batch.items()}


def token_limit(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None)
    if positions is None:
        return MAX_INPUT_TOKENS
    # RoBERTa and its kin number positions from after the padding id.
    unused = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1) + 1
    return min(positions - unused, tokenizer.model_max_length, MAX_INPUT_TOKENS)


def answer_scores(model: Any, tokenizer: Any, requests: Sequence[Request], limit: int) -> Scores:
    """The log-likelihood of each answer after its prompt. A request of over `limit` tokens is left out."""
    seq2seq = model.config.is_encoder_decoder
    control = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}

    def ids(text: str) -> Ids:
        plain = tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)
        # T5's own vocabulary spells `</s>`, so splitting special tokens is not enough to keep text as text.
        return [tokenizer.unk_token_id if seq2seq and piece in control else piece for piece in plain]

    # A causal model's prompt opens as its tokenizer would open it; T5's source and target both close.
    start = [] if seq2seq else tokenizer("")["input_ids"][:1]
    end = [tokenizer.eos_token_id] if seq2seq else []
    prompts = [start + ids(request[0][0]) + end for request in requests]
    answers = [
        [ids(answer if seq2seq else f" {answer}") + end for _, answer in request] for request in requests
    ]
    sizes = [len(prompt) + max(map(len, options)) for prompt, options in zip(prompts, answers, strict=True)]
    scores = Scores()
    for batch in by_length(sizes, model.device, limit, 1024 if seq2seq else 256):
        pairs = [(prompts[index], answer) for index in batch for answer in answers[index]]
        nats = _decoded(model, pairs, len(answers[0])) if seq2seq else continuation_nats(model, pairs)
        scores.update(zip(batch, (-nats).view(len(batch), -1).tolist(), strict=True))
    return scores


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
