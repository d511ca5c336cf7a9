"""A model repository: weights, tokenizer and card, and a revision for each kept checkpoint."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub.repocard_data import EvalResult, eval_results_to_model_index

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.files import listed
from recovery_hf.core.tokens import LINE_TOKENIZER
from recovery_hf.experiments.recovery.sections.naming import title
from recovery_hf.experiments.redundancy.reordering_model import reordering_card
from recovery_hf.hub.repo import CARD, Files, Repo, public_json
from recovery_hf.hub.scores import Systems, score_table
from recovery_hf.hub.snippets import snippet
from recovery_hf.models.card import base_model_card, model_card
from recovery_hf.models.manifest import BASE_MODEL, REORDERING_MODEL
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.pairs.card import TAGS
from recovery_hf.runs.markdown import with_header
from recovery_hf.runs.storage import MANIFEST, trained_manifest
from recovery_hf.training.checkpoints import kept_checkpoints

_CARDS = {RECOVERY_MODEL: model_card, BASE_MODEL: base_model_card, REORDERING_MODEL: reordering_card}
# Nothing else leaves the folder: predictions quote the corpus, and the training state is pickled.
_AS_THEY_ARE = (
    "*.safetensors",
    "*.safetensors.index.json",
    "tokenizer.json",
    LINE_TOKENIZER,
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "tokenizer.model",
    "loss.json",
    "adapter/adapter_config.json",
    "adapter/*.safetensors",
)
_SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json")


@dataclass(frozen=True)
class Lineage:
    """What a card links to, by Hub id. An id left out is taken from the manifest, if it has one."""

    base_model: str | None = None
    dataset: str | None = None
    dataset_config: str | None = None
    license: str | None = None


def model_manifest(folder: Path) -> dict[str, Any]:
    manifest = trained_manifest(folder, *_CARDS)
    if not listed(folder, "*.safetensors"):
        raise RecoveryError(f"{folder} has no safetensors weights. Remove it, and train the model again.")
    return manifest


def model_repo(repo_id: str, folder: Path, lineage: Lineage, scores: Callable[[int], Systems]) -> Repo:
    """`scores` gives the test scores at a step."""
    origin = model_manifest(folder).get("origin", {})
    base = re.fullmatch(r"([\w.-]+/[\w.-]+)(@\S+)?", origin.get("base_model", ""))
    lineage = replace(
        lineage,
        base_model=lineage.base_model or (base[1] if base else None),
        dataset=lineage.dataset or origin.get("dataset"),
    )

    def files(source: Path, revision: str | None, steps: list[int]) -> Files:
        manifest = model_manifest(source)
        code = snippet(folder, manifest, repo_id, revision)
        card = _card(repo_id, manifest, lineage, scores(manifest["step"]), code, steps)
        return {
            **{
                file.relative_to(source).as_posix(): file
                for pattern in _AS_THEY_ARE
                for file in listed(source, pattern)
            },
            **{name: public_json(source / name) for name in _SETTINGS if (source / name).is_file()},
            MANIFEST: public_json(source / MANIFEST, checkpoints=steps),
            CARD: card.encode(),
        }

    kept = kept_checkpoints(folder)
    revisions = {path.name: files(path, path.name, []) for path in kept.values()}
    return Repo("model", repo_id, files(folder, None, list(kept)), MANIFEST, revisions)


def _card(
    repo_id: str, manifest: Mapping[str, Any], lineage: Lineage, systems: Systems, code: str, steps: list[int]
) -> str:
    text = _CARDS[manifest["kind"]](manifest).rstrip() + "\n"
    if systems:
        lines = next(iter(systems.values()))[0].n
        text += (
            f"\n## Scores\n\nOn {lines:,} test lines at step {manifest['step']:,}, with 95% intervals. "
            "`free` may write anything, and `bag` only orders what the input holds. `copy` returns its "
            f"input: a model has recovered something only where it beats that.\n\n{score_table(systems)}"
        )
    text += f"\n## Usage\n\n```python\n{code}```\n"
    if steps:
        revisions = ", ".join(f"`checkpoint-{step}`" for step in steps)
        text += f"\nEarlier checkpoints are the revisions {revisions}.\n"
    # The Hub's widget would send plain text, with no prompt and no limit on what may be written.
    header = {
        "library_name": "transformers",
        "inference": False,
        "license": lineage.license,
        "tags": list(TAGS),
        "base_model": lineage.base_model,
        "datasets": lineage.dataset and [lineage.dataset],
        "model-index": _model_index(repo_id, manifest, lineage, systems),
    }
    return with_header(header, text)


def _model_index(repo_id: str, manifest: Mapping[str, Any], lineage: Lineage, systems: Systems) -> Any:
    results = [
        EvalResult(
            task_type="text-generation",
            task_name="Word order recovery",
            dataset_type=lineage.dataset or manifest["origin"]["corpus"],
            dataset_name=f"{manifest['origin']['corpus']} in {manifest['language']['name']}",
            dataset_config=lineage.dataset_config,
            dataset_split="test",
            metric_type=score.metric,
            metric_name=f"{title(score.metric)} ({'copy baseline' if system == 'copy' else system})",
            metric_config=system,
            metric_value=round(score.value, 4),
        )
        for system, scores in systems.items()
        for score in scores
        if score.value is not None
    ]
    return eval_results_to_model_index(repo_id.partition("/")[2], results) if results else None
