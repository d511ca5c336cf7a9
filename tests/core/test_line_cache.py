import multiprocessing
import shutil

import pytest

from recovery_hf.core import line_cache
from recovery_hf.core.files import cache_folder
from recovery_hf.core.line_cache import cached, not_stored

TEXTS = [f"line {number} é\n" for number in range(600)]


def lengths(texts, version="1", restart=True):
    """The cached lengths of `texts`, and the texts that had to be computed."""
    if restart:
        line_cache._store.cache_clear()
    computed = []
    values = cached("lengths", version, texts, lambda batch: computed.extend(batch) or list(map(len, batch)))
    assert values == list(map(len, texts))
    return computed


def test_no_text_is_computed_twice_across_calls_and_restarts():
    assert sorted(lengths(TEXTS[:400] * 2)) == sorted(TEXTS[:400])
    assert lengths(TEXTS[::-1]) == TEXTS[400:]
    assert lengths(TEXTS) == []


def test_another_version_shares_nothing():
    lengths(TEXTS)
    assert len(lengths(TEXTS, version="2")) == len(TEXTS)


@pytest.mark.parametrize("restart", [True, False])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9],
        lambda data: data[:-30] + bytes([data[-30] ^ 1]) + data[-29:],
        lambda data: b"not gzip",
    ],
)
def test_a_damaged_file_is_computed_again_and_mended(cache, damage, restart):
    lengths(TEXTS)
    victim = max(cache.glob("lengths/*/*.gz"), key=lambda path: path.stat().st_size)
    victim.write_bytes(damage(victim.read_bytes()))
    assert len(lengths(TEXTS, restart=restart)) == 256
    assert lengths(TEXTS) == []


def test_the_cache_can_be_removed_under_a_running_process(cache):
    lengths(TEXTS)
    shutil.rmtree(cache / "lengths")
    assert len(lengths(TEXTS, restart=False)) == len(TEXTS)


def test_a_cache_that_cannot_be_written_is_named_once(cache, monkeypatch):
    notices = []
    monkeypatch.setattr(line_cache.log, "warning", lambda text, *args: notices.append(text % args))
    (cache / "lengths").write_text("a file in the way")
    lengths(TEXTS)
    assert len(notices) == 1 and str(cache) in notices[0]


@pytest.mark.filterwarnings("ignore:.*fork:")
def test_processes_share_the_cache():
    lengths(TEXTS[:1])
    workers = [
        multiprocessing.get_context("fork").Process(target=lengths, args=(TEXTS[start:],))
        for start in (0, 0, 100)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    assert lengths(TEXTS, restart=False) == []


def test_the_default_folder_is_the_users_cache(monkeypatch, tmp_path):
    monkeypatch.delenv("RECOVERY_HF_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache_folder() == tmp_path / "recovery-hf"


def test_nothing_is_written_within_not_stored(cache):
    with not_stored():
        assert len(lengths(TEXTS)) == len(TEXTS)
        assert lengths(TEXTS) == []
    assert not (cache / "lengths").exists()
    assert len(lengths(TEXTS)) == len(TEXTS)
    assert lengths(TEXTS) == []
