"""A model repository: weights, tokenizer and card, and a revision for each kept checkpoint.

The code on a card needs `transformers` alone, and gives what our greedy decoders give.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub.repocard_data import EvalResult, eval_results_to_model_index

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.files import listed
from recovery_hf.core.loading import from_folder
from recovery_hf.core.tokens import LINE_TOKENIZER, Tokenizer, tokenizer_of
from recovery_hf.decoding.config import EXTRA_TOKENS
from recovery_hf.decoding.predictions import predictions_path, stored_predictions
from recovery_hf.experiments.redundancy.finetune import reordering_card
from recovery_hf.hub.repo import CARD, Files, Repo, public_json, render, shareable
from recovery_hf.hub.scores import Systems, score_table
from recovery_hf.languages.registry import get_language
from recovery_hf.models.card import base_model_card, model_card
from recovery_hf.models.manifest import BASE_MODEL, REORDERING_MODEL
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.models.prompt import positions_of
from recovery_hf.pairs.dataset import TAGS
from recovery_hf.pairs.examples import example_pair
from recovery_hf.runs.markdown import with_header
from recovery_hf.runs.storage import MANIFEST, read_json, trained_manifest
from recovery_hf.scoring.catalogue import title
from recovery_hf.scoring.files import read_predictions
from recovery_hf.training.checkpoints import kept_checkpoints

_CARDS = {RECOVERY_MODEL: model_card, BASE_MODEL: base_model_card, REORDERING_MODEL: reordering_card}
# Nothing else leaves the folder: predictions quote the corpus, and the training state is pickled.
_WEIGHTS = (
    "*.safetensors",
    "*.safetensors.index.json",
    "adapter/*.safetensors",
    "adapter/adapter_config.json",
)
_VOCABULARY = (
    "tokenizer.json",
    LINE_TOKENIZER,
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "tokenizer.model",
)
_SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json")
_EXAMPLE_WORDS = 10


@dataclass(frozen=True)
class CardFacts:
    """Models and datasets are Hub ids. What is left out is taken from the model's folder, if that has it."""

    base_model: str | None = None
    dataset: str | None = None
    dataset_config: str | None = None
    license: str | None = None
    lang: str | None = None


def model_repo(repo_id: str, folder: Path, given: CardFacts, scores: Callable[[int], Systems]) -> Repo:
    """`scores` gives the test scores at a step."""
    last = _manifest(folder)
    origin = last.get("origin", {})
    base = re.fullmatch(r"([\w.-]+/[\w.-]+)(@\S+)?", origin.get("base_model", ""))
    facts = replace(
        given,
        base_model=given.base_model or (base[1] if base else None),
        dataset=given.dataset or origin.get("dataset"),
        lang=given.lang or last.get("lang") or read_json(folder / "config.json").get("reordering_lang"),
    )

    code = _snippet(folder, last | {"lang": facts.lang}, repo_id)

    def files(source: Path, code: str, steps: list[int]) -> Files:
        manifest = shareable(_manifest(source)) | {"lang": facts.lang}
        card = _card(repo_id, manifest, facts, scores(manifest["step"]), code, steps)
        stored = public_json(source / MANIFEST, checkpoints=steps, lang=facts.lang)
        staged: Files = {CARD: card.encode(), MANIFEST: stored}
        for pattern in (*_WEIGHTS, *_VOCABULARY, "loss.json"):
            staged |= {file.relative_to(source).as_posix(): file for file in listed(source, pattern)}
        return staged | {name: public_json(source / name) for name in _SETTINGS if (source / name).is_file()}

    kept, revisions = kept_checkpoints(folder), {}
    for path in kept.values():
        at_revision = code.replace(f'"{repo_id}"', f'"{repo_id}", revision="{path.name}"')
        revisions[path.name] = files(path, at_revision, [])
    return Repo("model", repo_id, files(folder, code, list(kept)), MANIFEST, revisions)


def _manifest(folder: Path) -> dict[str, Any]:
    manifest = trained_manifest(folder, *_CARDS)
    if not listed(folder, "*.safetensors"):
        raise RecoveryError(f"{folder} has no safetensors weights. Remove it, and train the model again.")
    return manifest


def _card(
    repo_id: str, manifest: Mapping[str, Any], facts: CardFacts, systems: Systems, code: str, steps: list[int]
) -> str:
    text = _CARDS[manifest["kind"]](manifest).rstrip() + "\n"
    if systems:
        lines = max(score.n for scores in systems.values() for score in scores)
        text += (
            f"\n## Scores\n\nOn {lines:,} test lines at step {manifest['step']:,}, with 95% intervals. "
            "`free` may write anything, and `bag` only orders what the input holds. `copy` returns its "
            f"input: a model has recovered something only where it beats that.\n\n{score_table(systems)}"
        )
    text += f"\n## Usage\n\n```python\n{code}```\n"
    if steps:
        revisions = ", ".join(f"`checkpoint-{step}`" for step in steps)
        text += f"\nEarlier checkpoints are the revisions {revisions}.\n"
    header = {
        "library_name": "transformers",
        # The Hub's widget would send plain text, with no prompt and no limit on what may be written.
        "inference": False,
        "language": facts.lang and [facts.lang],
        "license": facts.license,
        "tags": list(TAGS),
        "base_model": facts.base_model,
        "datasets": facts.dataset and [facts.dataset],
        "model-index": _model_index(repo_id, manifest, facts, systems),
    }
    return with_header(header, text)


def _model_index(repo_id: str, manifest: Mapping[str, Any], facts: CardFacts, systems: Systems) -> Any:
    results = [
        EvalResult(
            task_type="text-generation",
            task_name="Word order recovery",
            dataset_type=facts.dataset or manifest["origin"]["corpus"],
            dataset_name=f"{manifest['origin']['corpus']} in {manifest['language']['name']}",
            dataset_config=facts.dataset_config,
            dataset_split="test",
            metric_type=score.metric,
            metric_name=f"{title(score.metric)} ({'copy baseline' if system == 'copy' else system})",
            metric_config=system,
            metric_args={"signature": score.signature},
            metric_value=round(score.value, 4),
        )
        for system, scores in systems.items()
        for score in scores
        if score.value is not None
    ]
    return eval_results_to_model_index(repo_id.partition("/")[2], results) if results else None


def _snippet(folder: Path, manifest: Mapping[str, Any], repo_id: str) -> str:
    template = manifest["kind"].removesuffix(" model") + ".py"
    values: dict[str, Any] = {"source": f'"{repo_id}"', "extra_tokens": EXTRA_TOKENS}
    if manifest["kind"] == RECOVERY_MODEL:
        tokenizer = tokenizer_of(manifest, folder)
        values |= {
            "line_tokenizer": tokenizer,
            "line_file": LINE_TOKENIZER if tokenizer.files else None,
            "respelled": not _shares_ids(folder, tokenizer, manifest["language"]["markers"]),
            "positions": positions_of(from_folder("AutoConfig", folder)),
            "example_ids": _example(folder, manifest, tokenizer),
        }
    return render(template, {**manifest, **values})


def _example(folder: Path, manifest: Mapping[str, Any], tokenizer: Tokenizer) -> list[int]:
    """The perturbed ids of a test line, or of a stock sentence: a real corpus is never quoted."""
    tested = [entry for entry in stored_predictions(folder) if entry[1] == "test"]
    if not tested or not manifest["origin"]["synthetic"]:
        return example_pair(get_language(manifest["language"]["name"]), tokenizer).perturbed_ids
    pairs = [line.pair for line in read_predictions(predictions_path(folder, *tested[-1]))]
    return min(pairs, key=lambda pair: abs(len(pair.text.split()) - _EXAMPLE_WORDS)).perturbed_ids


def _shares_ids(model: Path, source: Tokenizer, markers: Sequence[str]) -> bool:
    """Whether the pairs' ids are the model's own. If not, the model spells them in its pieces."""
    wanted = source.backend.get_vocab() | {text: id_ for id_, text in enumerate(markers, source.first_marker)}
    return wanted.items() <= from_folder("AutoTokenizer", model).get_vocab().items()
