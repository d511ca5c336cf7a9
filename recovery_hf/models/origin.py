"""What a model's name and folder show of the text that it was trained on."""

import re
from pathlib import Path

from recovery_hf.core.errors import RecoveryError
from recovery_hf.languages.base import KALLINI
from recovery_hf.models.manifest import BASE_MODEL, KIND
from recovery_hf.runs.storage import MANIFEST, trained_manifest

# These two controls leave English word order as it is.
NATURAL_ORDER = ("no-shuffle", "no-reverse")
_ENGLISH = ("gpt2", "distilgpt2", "openai-community/gpt2", "distilbert/distilgpt2")
_ENGLISH_FAMILIES = ("openai-community/gpt2-", "HuggingFaceTB/SmolLM", "EleutherAI/pythia-", "meta-llama/")


def is_kallini(source: str) -> bool:
    return source.startswith(KALLINI.partition("/")[0] + "/")


def is_the_papers(source: str) -> bool:
    """Whether it is one of the recovery paper's fine-tuned models."""
    return bool(re.match(r"amirhoseinmhmd/(gutenberg|bnc_spoken)-", source.lower()))


def refuse_without_positions(source: str) -> None:
    """By name, since these models need code of their own even to be opened."""
    name = Path(source).name.lower()
    if re.search(r"no[-_]?pos", name) and (is_kallini(source) or "gpt2" in name):
        raise RecoveryError(
            f"{source} is one of Kallini et al.'s NoPos models, which have no position table and need remote "
            "code. Use the checkpoint of the same language that has positions."
        )


def knows_english(source: str, folder: Path) -> bool | None:
    """None where nothing shows."""
    if (folder / MANIFEST).is_file():
        manifest = trained_manifest(folder, BASE_MODEL, KIND)
        return manifest["kind"] == KIND or manifest["language"]["name"] in NATURAL_ORDER
    if is_kallini(source):
        return source in map(KALLINI.format, NATURAL_ORDER)
    return True if source in _ENGLISH or source.startswith(_ENGLISH_FAMILIES) else None
