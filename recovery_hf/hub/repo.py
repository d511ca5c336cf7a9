"""A repository as it should stand on the Hub."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, Literal

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id

from recovery_hf.core.errors import RecoveryError
from recovery_hf.runs.storage import read_json

CARD = "README.md"
Files = dict[str, Path | bytes]


@dataclass(frozen=True)
class Remote:
    """A branch as it stands now. `card` is fetched only for a repository that adds to it."""

    files: frozenset[str] = frozenset()
    card: str = ""


@dataclass(frozen=True)
class Repo:
    """`files` become the main branch, and `revisions` the others.

    A repository that has files is replaced only if `proof` is among them, which shows that we made it.
    With `merged_card`, it is shared instead: only the folders in `files` are replaced, and that function
    makes the new card from the present one.
    """

    kind: Literal["dataset", "model", "space"]
    id: str
    files: Files
    proof: str = ""
    revisions: Mapping[str, Files] = field(default_factory=dict)
    merged_card: Callable[[Remote], str] | None = None
    space_sdk: Literal["static", "gradio"] | None = None
    only_code: bool = False

    @property
    def path(self) -> str:
        """Its path on the Hub."""
        return self.id if self.kind == "model" else f"{self.kind}s/{self.id}"

    def main_files(self, remote: Remote) -> Files:
        return self.files | ({CARD: self.merged_card(remote).encode()} if self.merged_card else {})

    def replaces(self, name: str) -> bool:
        """Whether a file on the Hub goes if we no longer have it."""
        if self.merged_card:
            return "/" in name and any(own.startswith(name.partition("/")[0] + "/") for own in self.files)
        return name != ".gitattributes"


def check_id(repo_id: str) -> str:
    try:
        validate_repo_id(repo_id)
        if isinstance(repo_id, str) and "/" in repo_id:
            return repo_id
    except HFValidationError:
        pass
    raise RecoveryError(
        f"{repo_id!r} is not a Hub id. Give OWNER/NAME: letters, digits, `-`, `_` and `.`, with no `--` or "
        "`..`, and at most 96 characters in the name."
    )


def json_file(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def public_json(path: Path, **added: Any) -> bytes:
    """A settings file less its local paths, some of which `transformers` records unasked."""
    return json_file(_without_paths(read_json(path)) | added)


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(item) for key, item in value.items() if not key.endswith("name_or_path")}
    if isinstance(value, list):
        return list(map(_without_paths, value))
    if isinstance(value, str):
        for path in (PurePosixPath(value), PureWindowsPath(value)):
            if path.is_absolute() and len(path.parts) > 2:
                return path.name
    return value
