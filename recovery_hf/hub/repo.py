"""A repository as it should stand on the Hub, who may see it, and what must not be in it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, Literal

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id
from jinja2 import Environment, PackageLoader, StrictUndefined

from recovery_hf.core.errors import RecoveryError
from recovery_hf.corpora.corpus import without_secrets
from recovery_hf.runs.config import check_ranges, option
from recovery_hf.runs.storage import read_json

CARD = "README.md"
Files = dict[str, Path | bytes]
# `transformers` records local paths unasked, and `inherited` holds a config file's own values.
_PRIVATE_KEYS = ("name_or_path", "hub_token", "inherited")
_TEMPLATES = Environment(
    loader=PackageLoader(__package__), trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined
)
_TEMPLATES.filters["literal"] = partial(json.dumps, ensure_ascii=False)


@dataclass(frozen=True, kw_only=True)
class Publishing:
    """Who may see a new repository, and whether to send anything at all."""

    public: bool = option(False, "Make new repositories public. Check that the text may be redistributed.")
    dry_run: str | None = option(None, "Send nothing. Write what would be sent to this empty folder.")

    def __post_init__(self) -> None:
        check_ranges(self)


@dataclass(frozen=True)
class Remote:
    """A branch as it stands now. `card` is fetched only for a repository that adds to it."""

    commit: str | None = None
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


def render(template: str, *facts: Mapping[str, Any], **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(*facts, **values)


def json_file(value: Any) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def public_json(path: Path, **added: Any) -> bytes:
    return json_file(shareable(read_json(path)) | added)


def shareable(value: Any) -> Any:
    """Settings with no token, no key in a URL, and of a local path only its last name."""
    if isinstance(value, dict):
        return {key: shareable(item) for key, item in value.items() if not key.endswith(_PRIVATE_KEYS)}
    if isinstance(value, list):
        return [shareable(item) for item in value]
    if not isinstance(value, str):
        return value
    path = PureWindowsPath(value)  # It takes either kind of slash.
    if (path.root and len(path.parts) > 2) or value.startswith(("~/", "./", "../")):
        return path.name
    return without_secrets(value)
