"""Sending staged repositories. A branch changes in one commit or not at all, so requests can be repeated."""

import json
import logging
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import sleep
from typing import TypeVar

from httpx2 import Response, TransportError
from huggingface_hub import (
    CommitOperationAdd,
    CommitOperationDelete,
    HfApi,
    RepoCard,
    SpaceHardware,
    get_token,
)
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, RepositoryNotFoundError
from huggingface_hub.utils import parse_ratelimit_headers

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.core.files import listed
from recovery_hf.hub.repo import CARD, Publishing, Remote, Repo
from recovery_hf.runs.storage import MANIFEST

log = logging.getLogger(__name__)

T = TypeVar("T")
# What the Hub itself puts into a new repository.
_BLANK = {".gitattributes", CARD, "index.html", "style.css"}
_WAITS = (1, 2, 4, 8, 16)
# The Hub counts requests in windows of five minutes. A longer wait is a daily quota.
_LONGEST_WAIT = 330
_LOGIN = "Run `hf auth login` with a write token, or set HF_TOKEN."
_AGAIN = "Run the same command later: what has been sent stays, and is not sent again."
_ADVICE = {
    401: f"The token is invalid or has expired. {_LOGIN} HF_TOKEN wins over a stored login.",
    402: "The account's plan does not cover it. A free account may host two ZeroGPU Spaces, and its private "
    "storage is limited: free one of them or upgrade. `publish study --no-demo` leaves the demo out.",
    403: "The token may not write there. Check the owner's name, and use a token with write access to it.",
    429: f"The rate limit is used up. {_AGAIN}",
}
_ZERO_GPU_ADVICE = _ADVICE | {
    403: "Either the token may not write there, or the account may not host a ZeroGPU Space: check its "
    "plan and its standing on the Hub. `publish study --no-demo` leaves the demo out."
}


def check_ready(how: Publishing) -> None:
    """Fail before anything is scored or staged."""
    if how.dry_run and (Path(how.dry_run).is_file() or listed(Path(how.dry_run))):
        raise RecoveryError(f"{how.dry_run} is not empty. Give a new folder for the dry run.")
    if get_token():
        _attempt("log in", HfApi().whoami)
    elif how.dry_run:
        log.info("With no token the Hub is not asked: the cards are new ones, and it has not checked them.")
    else:
        raise RecoveryError(f"Publishing needs a Hub token. {_LOGIN} --dry-run DIR needs none.")


def send(repos: Sequence[Repo], how: Publishing) -> list[str]:
    """Send the repositories in turn, once all have been checked. Gives their URLs, or their folders."""
    api = HfApi()
    remotes = [Remote()] * len(repos)
    if get_token():
        remotes = [_attempt(f"look up {repo.path}", partial(_checked, api, repo, how)) for repo in repos]
    if how.dry_run:
        return [_write(repo, remote, Path(how.dry_run)) for repo, remote in zip(repos, remotes, strict=True)]
    for repo, remote in zip(repos, remotes, strict=True):
        if not remote.commit:
            advice = _ZERO_GPU_ADVICE if repo.space_sdk == "gradio" else _ADVICE
            _attempt(f"create {repo.path}", partial(_create, api, repo, how.public), advice)
        # Main goes last: a new branch starts as a copy of it, and must not pass for a checkpoint meanwhile.
        changed = [
            _attempt(f"upload to {repo.path}", partial(_commit, api, repo, branch))
            for branch in (*repo.revisions, "main")
        ]
        if remote.commit:
            log.info("%s: %s.", repo.path, "updated" if any(changed) else "unchanged")
        else:
            log.info("%s: created, %s.", repo.path, "public" if how.public else "private")
    return [f"{api.endpoint}/{repo.path}" for repo in repos]


def _checked(api: HfApi, repo: Repo, how: Publishing) -> Remote:
    """The main branch, with no commit if the repository is new. Refuses what it would be wrong to send."""
    try:
        private = api.repo_info(repo.id, repo_type=repo.kind).private
    except RepositoryNotFoundError:
        remote = Remote()
    else:
        remote = _read(api, repo, "main")
        # A static Space holds only our own code.
        if not (private or how.public or how.dry_run or repo.space_sdk == "static"):
            raise RecoveryError(f"{repo.path} exists and is public. Pass --public, or choose another name.")
        if private and how.public:
            log.info("%s stays private: its history would show too. Change that on the Hub.", repo.path)
        if not repo.merged_card and remote.files - _BLANK and repo.proof not in remote.files:
            raise RecoveryError(f"recovery-hf did not publish the files in {repo.path}. Choose another name.")
        if repo.kind == "model":
            _refuse_other_trainings(api, repo)
    card = RepoCard(_text(repo.main_files(remote)[CARD]))
    try:
        card.validate(repo.kind)
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise RecoveryError(f"The Hub refuses the card of {repo.path}: {reason}") from None
    return remote


def _refuse_other_trainings(api: HfApi, repo: Repo) -> None:
    """A revision that this upload leaves in place would pass for one of the model's own checkpoints."""
    settings = json.loads(_text(repo.files[MANIFEST]))["settings"]
    for branch in {ref.name for ref in api.list_repo_refs(repo.id).branches} - set(repo.revisions):
        if not branch.startswith("checkpoint-") or MANIFEST not in _read(api, repo, branch).files:
            continue
        if json.loads(_download(api, repo, MANIFEST, branch))["settings"] != settings:
            raise RecoveryError(
                f"{repo.id} holds {branch} of another training. Delete that branch, or choose another name."
            )


def _create(api: HfApi, repo: Repo, public: bool) -> None:
    api.create_repo(
        repo.id,
        repo_type=repo.kind,
        private=not public,
        exist_ok=True,
        space_sdk=repo.space_sdk,
        space_hardware=SpaceHardware.ZERO_A10G if repo.space_sdk == "gradio" else None,
    )


def _read(api: HfApi, repo: Repo, branch: str) -> Remote:
    info = api.repo_info(repo.id, repo_type=repo.kind, revision=branch)
    files = frozenset(file.rfilename for file in getattr(info, "siblings", None) or ())
    card = _download(api, repo, CARD, info.sha) if repo.merged_card and CARD in files else ""
    return Remote(info.sha, files, card)


def _download(api: HfApi, repo: Repo, name: str, revision: str | None) -> str:
    with TemporaryDirectory() as cache:
        file = api.hf_hub_download(repo.id, name, repo_type=repo.kind, revision=revision, cache_dir=cache)
        return _text(Path(file))


def _text(content: Path | bytes) -> str:
    return content.decode() if isinstance(content, bytes) else content.read_text(encoding="utf-8")


def _commit(api: HfApi, repo: Repo, branch: str) -> bool:
    """Whether anything changed. The client leaves out each file that the Hub already has."""
    if branch != "main":
        api.create_branch(repo.id, repo_type=repo.kind, branch=branch, exist_ok=True)
    remote = _read(api, repo, branch)
    files = repo.main_files(remote) if branch == "main" else repo.revisions[branch]
    stale = filter(repo.replaces, sorted(remote.files - files.keys()))
    commit = api.create_commit(
        repo.id,
        [*(CommitOperationAdd(*file) for file in files.items()), *map(CommitOperationDelete, stale)],
        commit_message="Publish with recovery-hf",
        repo_type=repo.kind,
        revision=branch,
        parent_commit=remote.commit,
    )
    return commit.oid != remote.commit


def _write(repo: Repo, remote: Remote, out: Path) -> str:
    folder = out / f"{repo.kind}s" / repo.id
    branches = {folder.with_name(f"{folder.name}@{name}"): files for name, files in repo.revisions.items()}
    for place, files in {folder: repo.main_files(remote), **branches}.items():
        for name, content in files.items():
            (place / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, bytes):
                (place / name).write_bytes(content)
            else:
                shutil.copyfile(content, place / name)
    return str(folder)


def _attempt(what: str, request: Callable[[], T], advice: Mapping[int, str] = _ADVICE) -> T:
    """The result of `request`, which must be safe to repeat. `what` completes "Could not ..."."""
    waits = list(_WAITS)
    while True:
        try:
            return request()
        except OfflineModeIsEnabled:
            raise RecoveryError(f"Could not {what}: HF_HUB_OFFLINE is set. Unset it.") from None
        except Exception as error:
            fault = _fault(error)
            if fault is None:
                raise
        if isinstance(fault, HfHubHTTPError):
            status, asked_wait = fault.response.status_code, _asked_wait(fault.response)
            said = " ".join((fault.server_message or "").split()).rstrip(".")
            cause = f"the Hub answered {status}" + (f" ({said[:300]})" if said else "")
        else:
            status, asked_wait, cause = 503, 0, f"no answer came from the Hub ({first_line(fault)})"
        cause = cause.replace(str(get_token()), "<token>")
        # 412: someone else committed since we read the card.
        passing = status in (408, 412, 429) or status >= 500
        if not passing or not waits or asked_wait > _LONGEST_WAIT:
            remedy = advice.get(status, _AGAIN if passing else "Put that right, and run the command again.")
            raise RecoveryError(f"Could not {what}: {cause}. {remedy}")
        wait = max(waits.pop(0), asked_wait)
        log.warning("Could not %s: %s. Trying again in %d s.", what, cause, wait)
        sleep(wait)


def _fault(error: BaseException | None) -> BaseException | None:
    """The Hub's or the network's part in `error`, which the client may have wrapped."""
    # The client parses one reply before it looks at the status, so a proxy's error page is bad JSON.
    faults = (HfHubHTTPError, TransportError, ConnectionError, json.JSONDecodeError)
    while error is not None and not isinstance(error, faults):
        error = error.__cause__
    return error


def _asked_wait(response: Response) -> int:
    limit = parse_ratelimit_headers(response.headers)
    if response.status_code == 429 and limit:
        return limit.reset_in_seconds + 1
    after = response.headers.get("Retry-After", "")
    return int(after) if after.isdecimal() else 0
