"""A model repository: weights, tokenizer and card, and a revision for each kept checkpoint."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub.repocard_data import EvalResult, eval_results_to_model_index

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.files import listed
from recovery_hf.core.loading import SEQ2SEQ
from recovery_hf.core.tokens import LINE_TOKENIZER
from recovery_hf.experiments.redundancy.finetune import reordering_card
from recovery_hf.hub.example import example_code, example_output
from recovery_hf.hub.repo import CARD, Files, Repo, public_json, shareable
from recovery_hf.hub.scores import Systems, score_table
from recovery_hf.models.card import base_model_card, model_card
from recovery_hf.models.manifest import BASE_MODEL, PIPELINE, REORDERING_MODEL, pipeline_entry
from recovery_hf.models.manifest import KIND as RECOVERY_MODEL
from recovery_hf.models.recovery_model import load_model
from recovery_hf.pairs.dataset import TAGS
from recovery_hf.runs.markdown import with_header
from recovery_hf.runs.storage import MANIFEST, read_json, trained_manifest
from recovery_hf.scoring.catalogue import title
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
_SETTINGS = ("generation_config.json", "tokenizer_config.json")
_KALLINI = (
    "The languages: Julie Kallini, Isabel Papadimitriou, Richard Futrell, Kyle Mahowald and Christopher "
    "Potts (2024), [Mission: Impossible Language Models](https://arxiv.org/abs/2401.06416)."
)
_RECOVERY = "The task: [amirhoseinMhmd/impossible_translation](https://github.com/amirhoseinMhmd/impossible_translation)."
_REDUNDANCY = "[When does word order matter and when doesn't it?](https://arxiv.org/abs/2402.18838) (2024)."
_CITATIONS = {
    RECOVERY_MODEL: (_KALLINI, _RECOVERY),
    BASE_MODEL: (_KALLINI,),
    REORDERING_MODEL: (_REDUNDANCY,),
}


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

    code = example_code(folder, last, facts.lang or "en", f'"{repo_id}"')
    entries = _pipeline_config(folder, last)

    def files(source: Path, code: str, steps: list[int]) -> Files:
        manifest = shareable(_manifest(source)) | {"lang": facts.lang}
        printed = example_output(code, source, _manifest(source), entries)
        example = f"```python\n{code}```\n\nIt prints:\n\n{_code_block(printed)}"
        card = _card(repo_id, manifest, facts, scores(manifest["step"]), example, steps)
        stored = public_json(source / MANIFEST, checkpoints=steps, lang=facts.lang)
        staged: Files = {CARD: card.encode(), MANIFEST: stored}
        for pattern in (*_WEIGHTS, *_VOCABULARY, "loss.json"):
            staged |= {file.relative_to(source).as_posix(): file for file in listed(source, pattern)}
        staged |= {name: public_json(source / name) for name in _SETTINGS if (source / name).is_file()}
        staged["config.json"] = public_json(source / "config.json", **entries)
        return {**staged, **PIPELINE} if entries else staged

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


def _pipeline_config(folder: Path, manifest: Mapping[str, Any]) -> dict[str, Any]:
    """A base model needs none: the stock pipeline continues its text."""
    if manifest["kind"] == RECOVERY_MODEL:
        return load_model(folder).pipeline_config()
    return pipeline_entry("ReorderingPipeline", SEQ2SEQ) if manifest["kind"] == REORDERING_MODEL else {}


def _code_block(text: str) -> str:
    """Whatever a model wrote stays text."""
    return "".join(f"    {line}\n" for line in text.splitlines())


def _card(
    repo_id: str,
    manifest: Mapping[str, Any],
    facts: CardFacts,
    systems: Systems,
    example: str,
    steps: list[int],
) -> str:
    heading, _, description = _CARDS[manifest["kind"]](manifest).partition("\n")
    text = f"{heading}\n\n{example}{description.rstrip()}\n"
    if systems:
        lines = max(score.n for scores in systems.values() for score in scores)
        text += (
            f"\n## Scores\n\nOn {lines:,} test lines at step {manifest['step']:,}, with 95% intervals. "
            "`free` may write anything, and `bag` only orders what the input holds. `copy` returns its "
            f"input: a model has recovered something only where it beats that.\n\n{score_table(systems)}"
        )
    if steps:
        revisions = ", ".join(f"`checkpoint-{step}`" for step in steps)
        text += f"\nEarlier checkpoints are the revisions {revisions}.\n"
    text += "\n## Citations\n\n" + "".join(f"- {work}\n" for work in _CITATIONS[manifest["kind"]])
    header = {
        "library_name": "transformers",
        "pipeline_tag": "text-generation",
        # The Hub's widget runs no model's own pipeline.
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
