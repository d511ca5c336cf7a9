"""A dataset repository: a folder for each config, and one card that they share.

Each config has a marked section of the card. Whatever else the card holds is left as it is.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import RepoCard

from recovery_hf.core.errors import RecoveryError, first_line, unknown
from recovery_hf.core.tokens import LINE_TOKENIZER
from recovery_hf.hub.repo import CARD, Files, Remote, Repo, public_json, render, shareable
from recovery_hf.hub.scores import score_table
from recovery_hf.pairs.dataset import COLUMNS, KIND, TAGS, describe_dataset, split_file
from recovery_hf.pairs.options import SPLITS
from recovery_hf.runs.markdown import plain, with_header
from recovery_hf.runs.storage import MANIFEST, fingerprint, read_manifest
from recovery_hf.scoring.scores import Score

_SECTION = re.compile(
    r"<!-- recovery-hf config=(?P<config>\S+) (?P<metadata>[^\n]*) -->\n.*?<!-- recovery-hf end -->\n?", re.S
)


@dataclass(frozen=True)
class DatasetConfig:
    """One dataset folder under its name. `damage` was measured on the lines that `measured_on` describes."""

    name: str
    folder: Path
    lang: str
    measured_on: str
    damage: Sequence[Score]
    source: str | None = None
    license: str | None = None


def config_name(*parts: object) -> str:
    """In ASCII. A name in another script gets a digest, or two such corpora would replace each other."""
    name = "_".join(map(str, parts))
    if not name.isascii():
        return "-".join([fingerprint(name)[:6], *re.findall(r"[A-Za-z0-9]+", name)])
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip(".-")


def check_configs(names: Sequence[str], default: str | None) -> None:
    for name in names:
        if not name or name != config_name(name):
            raise RecoveryError(
                f"The config name {name!r} may hold only ASCII letters, digits, `_`, `.` and `-`."
            )
        if names.count(name) > 1:
            raise RecoveryError(f"Two datasets would be the config {name}. Publish one with --config.")
    if default is not None and default not in names:
        raise unknown("default config", default, names)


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
        raise RecoveryError(f"Mend the header of the card of {repo_id}: {first_line(error)}.") from None
    _refuse_foreign(repo_id, configs, entries, remote)
    # `datasets` counts a config called default as marked, and fails on two.
    marked = [name for name, entry in entries.items() if entry.get("default")]
    names = [*entries, *(config.name for config in configs)]
    if default not in (None, "default") and "default" in names:
        raise RecoveryError(f"{repo_id} has a config named default, so {default} cannot be its default.")
    default = default or ("default" if "default" in names else [*marked, *names][0])

    # What the user listed stays. What a section listed goes when that section does.
    by_hand = {
        key: set(_listed(header.get(key))) - _in_sections(body, key) for key in ("license", "language")
    }
    name = plain(repo_id.partition("/")[2])
    body = body or render("dataset.md", name=name, id=repo_id, config=configs[0].name, columns=COLUMNS)
    for config in configs:
        paths = [{"split": split, "path": path} for split, path in _data_files(config).items()]
        entries[config.name] = {"config_name": config.name, "data_files": paths}
        old = next((found[0] for found in _SECTION.finditer(body) if found["config"] == config.name), None)
        body = body.replace(old, _section(config)) if old else f"{body.rstrip()}\n\n{_section(config)}"
    for key, values in by_hand.items():
        header[key] = sorted(values | _in_sections(body, key))
    header["tags"] = list(dict.fromkeys([*_listed(header.get("tags")), *TAGS]))
    for entry in entries.values():
        entry.pop("default", None)
    entries[default]["default"] = True
    header["configs"] = list(entries.values())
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
    manifest = shareable(read_manifest(config.folder, KIND))
    source, licence = shareable(config.source or manifest["corpus"]), config.license or "not stated"
    metadata = f"license={plain(config.license or '')} language={config.lang}"
    return (
        f"<!-- recovery-hf config={config.name} {metadata} -->\n"
        f"## {plain(config.name)}\n\n"
        f"{describe_dataset(manifest['settings'], manifest, source=source, licence=licence)}\n"
        f"What the language does to {config.measured_on}, with 95% intervals:\n\n"
        f"{score_table({'damage': config.damage})}<!-- recovery-hf end -->\n"
    )


def _in_sections(body: str, key: str) -> set[str]:
    metadata = " ".join(found["metadata"] for found in _SECTION.finditer(body))
    return set(re.findall(rf"{key}=(\S+)", metadata))


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())
