"""Sending staged repositories. A branch changes in one commit or not at all, so uploads can be repeated."""

import logging
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware, get_token
from huggingface_hub.errors import RepositoryNotFoundError

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.files import listed
from recovery_hf.hub.config import Publishing
from recovery_hf.hub.faults import LOGIN, attempt
from recovery_hf.hub.repo import CARD, Files, Remote, Repo

log = logging.getLogger(__name__)

# What the Hub itself puts into a new repository.
_BLANK = {".gitattributes", CARD, "index.html", "style.css"}


def check_ready(how: Publishing) -> None:
    """Fail before anything is scored or staged."""
    if how.dry_run:
        folder = Path(how.dry_run)
        if folder.is_file() or listed(folder):
            raise RecoveryError(f"{folder} is not empty. Give a new folder for the dry run.")
    elif not get_token():
        raise RecoveryError(f"Publishing needs a Hub token. {LOGIN} --dry-run DIR needs none.")
    else:
        attempt("log in", HfApi().whoami)


def send(repos: Sequence[Repo], how: Publishing) -> list[str]:
    """Send the repositories in turn, once all have been checked. Gives their URLs, or their folders."""
    api = HfApi()
    if how.dry_run:
        return [_write(api, repo, Path(how.dry_run)) for repo in repos]
    exists = [attempt(f"look up {repo.path}", partial(_check, api, repo, how.public)) for repo in repos]
    for repo, found in zip(repos, exists, strict=True):
        if not found:
            attempt(f"create {repo.path}", partial(_create, api, repo, how.public))
        # Main goes last: a new branch starts as a copy of it, and must not pass for a checkpoint meanwhile.
        changed = [
            attempt(f"upload to {repo.path}", partial(_commit, api, repo, branch))
            for branch in (*repo.revisions, "main")
        ]
        new = f"created, {'public' if how.public else 'private'}"
        log.info("%s: %s.", repo.path, new if not found else "updated" if any(changed) else "unchanged")
    return [f"{api.endpoint}/{repo.path}" for repo in repos]


def _check(api: HfApi, repo: Repo, public: bool) -> bool:
    """Whether the repository exists. Refuses one that it would be wrong to write to."""
    try:
        info = api.repo_info(repo.id, repo_type=repo.kind)
    except RepositoryNotFoundError:
        return False
    if not (info.private or public or repo.only_code):
        raise RecoveryError(f"{repo.path} exists and is public. Pass --public, or choose another name.")
    if info.private and public:
        log.warning(
            "%s stays private, since --public would expose its history too. Change that in its settings.",
            repo.path,
        )
    remote = _read(api, repo, "main")[1]
    if repo.merged_card:
        repo.merged_card(remote)
    elif remote.files - _BLANK and repo.proof not in remote.files:
        raise RecoveryError(f"{repo.path} holds files that recovery-hf did not publish. Choose another name.")
    if repo.kind == "model":
        branches = {branch.name for branch in api.list_repo_refs(repo.id).branches}
        if left := sorted(name for name in branches - set(repo.revisions) if name.startswith("checkpoint-")):
            log.warning("%s keeps an earlier upload's %s. Delete them on the Hub.", repo.id, ", ".join(left))
    return True


def _create(api: HfApi, repo: Repo, public: bool) -> None:
    api.create_repo(
        repo.id,
        repo_type=repo.kind,
        private=not public,
        exist_ok=True,
        space_sdk=repo.space_sdk,
        space_hardware=SpaceHardware.ZERO_A10G if repo.space_sdk == "gradio" else None,
    )


def _read(api: HfApi, repo: Repo, branch: str) -> tuple[str | None, Remote]:
    """A branch's last commit, and what it holds."""
    info = api.repo_info(repo.id, repo_type=repo.kind, revision=branch)
    files = frozenset(file.rfilename for file in getattr(info, "siblings", None) or ())
    if not (repo.merged_card and CARD in files):
        return info.sha, Remote(files)
    with TemporaryDirectory() as cache:
        card = api.hf_hub_download(repo.id, CARD, repo_type=repo.kind, revision=info.sha, cache_dir=cache)
        return info.sha, Remote(files, Path(card).read_text(encoding="utf-8"))


def _commit(api: HfApi, repo: Repo, branch: str) -> bool:
    """Whether anything changed. The client leaves out each file that the Hub already has."""
    if branch != "main":
        api.create_branch(repo.id, repo_type=repo.kind, branch=branch, exist_ok=True)
    parent, remote = _read(api, repo, branch)
    files = repo.main_files(remote) if branch == "main" else repo.revisions[branch]
    stale = filter(repo.replaces, sorted(remote.files - files.keys()))
    commit = api.create_commit(
        repo.id,
        [*(CommitOperationAdd(*file) for file in files.items()), *map(CommitOperationDelete, stale)],
        commit_message="Publish with recovery-hf",
        repo_type=repo.kind,
        revision=branch,
        parent_commit=parent,
    )
    return commit.oid != parent


def _write(api: HfApi, repo: Repo, out: Path) -> str:
    def present() -> Remote:
        try:
            return _read(api, repo, "main")[1]
        except RepositoryNotFoundError:
            return Remote()

    remote = Remote()
    if repo.merged_card and get_token():
        remote = attempt(f"read the card of {repo.path}", present)
    elif repo.merged_card:
        log.warning("With no token the Hub is not asked, so the card of %s is a new one.", repo.path)
    folder = out / f"{repo.kind}s" / repo.id
    _write_files(folder, repo.main_files(remote))
    for branch, files in repo.revisions.items():
        _write_files(folder.with_name(f"{folder.name}@{branch}"), files)
    return str(folder)


def _write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (folder / name).write_bytes(content)
        else:
            shutil.copyfile(content, folder / name)
