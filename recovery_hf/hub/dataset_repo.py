"""A dataset repository: a folder for each config, and one card that they share.

Each config has a marked section of the card. Whatever else the card holds is left as it is.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml
from huggingface_hub import RepoCard

from recovery_hf.core.errors import RecoveryError, first_line, unknown
from recovery_hf.core.tokens import LINE_TOKENIZER
from recovery_hf.corpora.corpus import is_url
from recovery_hf.hub.licenses import check_license
from recovery_hf.hub.repo import CARD, Files, Remote, Repo, public_json
from recovery_hf.hub.scores import score_table
from recovery_hf.pairs.card import COLUMNS, TAGS, describe_dataset
from recovery_hf.pairs.splits import SPLITS
from recovery_hf.pairs.store import KIND, split_file
from recovery_hf.runs.markdown import plain, with_header
from recovery_hf.runs.storage import MANIFEST, read_manifest
from recovery_hf.scoring.scores import Score

_SECTION = re.compile(
    r"<!-- recovery-hf config=(\S+) license=(\S*) -->\n.*?<!-- recovery-hf end -->\n?", re.S
)
_INTRODUCTION = """\
# {name}

Lines of text beside their forms in impossible languages, made with recovery-hf. Each config is one corpus in
one language.

```python
from datasets import load_dataset

pairs = load_dataset("{id}", "{config}")
```

{columns}"""


@dataclass(frozen=True)
class DatasetConfig:
    """One dataset folder under its name. `damage` was measured on the lines that `measured_on` describes."""

    name: str
    folder: Path
    measured_on: str
    damage: Sequence[Score]
    source: str | None = None
    license: str | None = None


def config_name(*parts: object) -> str:
    return re.sub(r"[^\w.-]+", "-", "_".join(map(str, parts)), flags=re.ASCII).strip(".-")


def check_configs(names: Sequence[str], default: str | None, license: str | None) -> None:
    for name in names:
        if not name or name != config_name(name):
            raise RecoveryError(f"The config name {name!r} may hold only letters, digits, `_`, `.` and `-`.")
        if names.count(name) > 1:
            raise RecoveryError(
                f"Two datasets would be the config {name}. Publish one of them with --config."
            )
    if default is not None and default not in names:
        raise unknown("default config", default, names)
    check_license(license)


def dataset_repo(repo_id: str, configs: Sequence[DatasetConfig], default: str | None = None) -> Repo:
    files: Files = {}
    for config in configs:
        files[f"{config.name}/{MANIFEST}"] = public_json(config.folder / MANIFEST)
        files |= {f"{config.name}/{file.name}": file for file in config.folder.glob(LINE_TOKENIZER)}
        files |= {path: split_file(config.folder, split) for split, path in _data_files(config).items()}
    return Repo("dataset", repo_id, files, merged_card=partial(_merged_card, repo_id, configs, default))


def _data_files(config: DatasetConfig) -> dict[str, str]:
    counts = read_manifest(config.folder, KIND)["counts"]
    return {split: split_file(Path(config.name), split).as_posix() for split in SPLITS if counts[split]}


def _merged_card(repo_id: str, configs: Sequence[DatasetConfig], default: str | None, remote: Remote) -> str:
    try:
        card = RepoCard(remote.card or "---\n{}\n---\n")
        header, body = card.data.to_dict(), card.text.lstrip("\n")
        entries = {entry["config_name"]: entry for entry in header.get("configs", [])}
    except (yaml.YAMLError, ValueError, KeyError, TypeError) as error:
        raise RecoveryError(
            f"The card of {repo_id} has a broken header ({first_line(error)}). Mend it."
        ) from None
    _refuse_foreign(repo_id, configs, entries, remote)
    # `datasets` counts a config called default as marked, and fails on two.
    marked = [name for name, entry in entries.items() if entry.get("default")]
    names = [*entries, *(config.name for config in configs)]
    if default not in (None, "default") and "default" in names:
        raise RecoveryError(f"{repo_id} has a config named default, so {default} cannot be its default.")
    default = default or ("default" if "default" in names else [*marked, *names][0])

    earlier = {found[2] for found in _SECTION.finditer(body)}
    name = plain(repo_id.partition("/")[2])
    body = body or _INTRODUCTION.format(name=name, id=repo_id, config=configs[0].name, columns=COLUMNS)
    for config in configs:
        paths = [{"split": split, "path": path} for split, path in _data_files(config).items()]
        entries[config.name] = {"config_name": config.name, "data_files": paths}
        old = next((found[0] for found in _SECTION.finditer(body) if found[1] == config.name), None)
        body = body.replace(old, _section(config)) if old else f"{body.rstrip()}\n\n{_section(config)}"
    licences = {*_listed(header.get("license"))} - earlier | {found[2] for found in _SECTION.finditer(body)}
    header["license"] = sorted(licences - {""})
    header["tags"] = list(dict.fromkeys([*_listed(header.get("tags")), *TAGS]))
    header["configs"] = [
        {key: value for key, value in entry.items() if key != "default"}
        | ({"default": True} if name == default else {})
        for name, entry in entries.items()
    ]
    return with_header(dict(sorted(header.items())), body)


def _refuse_foreign(
    repo_id: str, configs: Sequence[DatasetConfig], entries: Mapping[str, Any], remote: Remote
) -> None:
    folders = {name.partition("/")[0] for name in remote.files if "/" in name}
    if not entries and remote.files - {".gitattributes", CARD}:
        raise RecoveryError(
            f"{repo_id} has files and lists no configs, so ours would hide them. Choose another name."
        )
    for config in configs:
        if config.name in {*entries, *folders} and f"{config.name}/{MANIFEST}" not in remote.files:
            raise RecoveryError(
                f"{repo_id} has a config {config.name} that recovery-hf did not publish. "
                "Choose another with --config."
            )


def _section(config: DatasetConfig) -> str:
    manifest = read_manifest(config.folder, KIND)
    source = config.source or manifest["corpus"]
    if is_url(source):
        # A password or a signed query is nobody else's business.
        url = urlsplit(source)
        source = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"
    licence = config.license or "not stated"
    return (
        f"<!-- recovery-hf config={config.name} license={config.license or ''} -->\n"
        f"## {plain(config.name)}\n\n"
        f"{describe_dataset(manifest['settings'], manifest, source=source, licence=licence)}\n"
        f"What the language does to {config.measured_on}, with 95% intervals:\n\n"
        f"{score_table({'damage': config.damage})}<!-- recovery-hf end -->\n"
    )


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
