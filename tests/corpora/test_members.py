"""Choosing among the files of a folder or an archive."""

import shutil

import pytest

from recovery_hf import Corpus, RecoveryError, load_study, read_lines


@pytest.fixture(params=["folder", "zip"])
def books(request, tmp_path):
    for name in ("tales/b.txt", "tales/a.txt", "tales/c.txt", "tales/a.regions.csv", "novels/a.txt"):
        file = tmp_path / "books/repo-1f2e" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"This is {name}\n")
    folder = tmp_path / "books"
    return folder if request.param == "folder" else shutil.make_archive(tmp_path / "all", "zip", folder)


@pytest.mark.parametrize(
    ("members", "read"),
    [
        (["tales/*.txt", "!c.txt"], ["tales/a.txt", "tales/b.txt"]),
        (["!tales/*"], ["novels/a.txt"]),
        (["a.txt", "b.txt"], ["novels/a.txt", "tales/a.txt", "tales/b.txt"]),
    ],
)
def test_patterns_choose_the_files(books, members, read):
    assert list(read_lines(Corpus(books, members=members))) == [f"This is {name}" for name in read]


def test_a_pattern_that_matches_nothing_is_refused(books):
    with pytest.raises(RecoveryError, match=r"No file in .* matches '!d\.txt'"):
        list(read_lines(Corpus(books, members=("*.txt", "!d.txt"))))
    with pytest.raises(RecoveryError, match="is one file"):
        list(read_lines(Corpus(__file__, members=("*.txt",))))


@pytest.mark.parametrize("preset", ["laptop", "record"])
def test_a_preset_names_a_download_for_each_text_and_takes_local_copies(preset, shared):
    def texts(config):
        return [text for entry in config.corpora for text in (entry.train, entry.test, *entry.extra)]

    assert all(text.source.startswith("https://") for text in texts(load_study(preset)))
    local = texts(load_study(preset, data_dir=shared / "data"))
    assert all(text.source.startswith(str(shared)) and not text.members for text in local)
