import hashlib
import io
import json
import sys
import unicodedata
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import datasets
import numpy as np
import pytest

from recovery_hf import (
    Corpus,
    RecoveryError,
    Splits,
    build_dataset,
    get_language,
    import_pairs,
    load_pairs,
    perturb_lines,
)
from recovery_hf.cli import main
from recovery_hf.corpora import passage
from recovery_hf.pairs import stream
from recovery_hf.pairs.build import survey
from recovery_hf.pairs.splitting import Sources, assign, line_keys

LINES = [f"this is line number {number} of many" for number in range(300)]
RUSSIAN = [f"Вчера мы долго гуляли по старому парку номер {number}." for number in range(40)]
LOCAL = get_language("local-shuffle-w3")


@pytest.fixture
def write(tmp_path):
    def write(lines, name="corpus.txt"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / name

    return write


def texts(dataset):
    return {split: list(rows["text"]) for split, rows in dataset.splits.items()}


def test_a_dataset_opens_with_plain_datasets_and_names_no_path(write, tmp_path):
    out = tmp_path / "out [1]"
    dataset = build_dataset(get_language("partial-reverse"), write(LINES), out, Splits(seed=5))
    assert dataset.pairs("test") == perturb_lines(get_language("partial-reverse"), texts(dataset)["test"], 5)
    assert (dataset.corpus, dataset.synthetic, dataset.seed) == ("corpus", False, 5)
    assert dataset.language == get_language("partial-reverse").info
    assert "🅁 = 50257" in (out / "README.md").read_text(encoding="utf-8")
    assert all(str(tmp_path) not in (out / f).read_text("utf-8") for f in ("README.md", "recovery.json"))
    plain = datasets.load_dataset(str(out.rename(tmp_path / "out")))
    assert plain.num_rows == {split: dataset.counts[split] for split in ("train", "validation", "test")}
    assert plain["test"]["perturbed_ids"][:] == [pair.perturbed_ids for pair in dataset.pairs("test")]


def test_splits_follow_the_text_and_the_seed_alone(write, tmp_path):
    lines = LINES + LINES[:150]
    first = build_dataset(LOCAL, write(lines), tmp_path / "a")
    other = build_dataset(get_language("full-reverse"), write(lines[::-1]), tmp_path / "b")
    reseeded = build_dataset(LOCAL, write(lines), tmp_path / "c", Splits(seed=1))
    sets = {split: set(found) for split, found in texts(first).items()}
    assert sets == {split: set(found) for split, found in texts(other).items()}
    assert sum(map(len, sets.values())) == len(set().union(*sets.values())) == 300
    assert first.counts["test"] == 30 and 15 < len(sets["validation"]) < 40
    assert sum(first.splits.num_rows.values()) + first.counts["dropped"]["also in the test set"] == 450
    assert sets["test"] != set(texts(reseeded)["test"])


def test_smaller_training_sets_nest_in_larger(write, tmp_path):
    corpus = write(LINES + ["a very frequent line"] * 300)
    small, large = (
        texts(build_dataset(LOCAL, corpus, tmp_path / str(size), Splits(train_size=size, test_size=5)))
        for size in (100, 400)
    )
    pool = small["train"] + small["validation"]
    assert len(pool) == 100 and 30 < pool.count("a very frequent line") < 70
    assert small["test"] == large["test"]
    assert set(small["train"]) < set(large["train"]) and set(small["validation"]) < set(large["validation"])


def test_a_test_corpus_is_kept_whole_and_removed_from_training(write, tmp_path):
    test = [LINES[9], "a line of its own", LINES[2], LINES[9]]
    dataset = build_dataset(
        LOCAL, write(LINES), tmp_path / "out", test_corpus=write([*test, "no"], "test.txt")
    )
    assert texts(dataset)["test"] == test
    assert sorted(texts(dataset)["train"] + texts(dataset)["validation"]) == sorted(set(LINES) - set(test))
    assert dataset.counts["dropped"] == {"also in the test set": 2}
    assert dataset.counts["dropped_test"] == {"under 3 words": 1}


def test_a_test_corpus_in_another_natural_language_is_refused(write, tmp_path):
    corpus, test = write(LINES[:30]), write(RUSSIAN, "test.txt")
    with pytest.raises(RecoveryError, match=r"in `en`, and its test corpus in `ru`.* --lang"):
        build_dataset(LOCAL, corpus, tmp_path / "out", test_corpus=test)
    assert build_dataset(LOCAL, corpus, tmp_path / "out", test_corpus=test, lang="en").counts["test"] == 40


def test_the_studys_sets(shared, tmp_path):
    study = shared / "data/study"
    test = Corpus(study / "1k_bnc_spoken.test", format="text")
    assert (
        build_dataset(LOCAL, Corpus("grammar", first=30), tmp_path / "a", test_corpus=test).counts["test"]
        == 759
    )
    dataset = build_dataset(
        LOCAL,
        Corpus(study / "10k_gutenberg.train", format="text"),
        tmp_path / "b",
        Splits(train_size=20),
        test_corpus=Corpus(study / "1k_gutenberg.test", format="text"),
    )
    # A row of asterisks, which the training file has 28 times, and one near-copy.
    assert dataset.counts["dropped"]["also in the test set"] == 29


def test_draws_of_a_line_share_a_split(write, tmp_path):
    language = get_language("word-shuffle")
    dataset = build_dataset(language, write(LINES[:40]), tmp_path / "out", draws=6)
    assert sum(dataset.splits.num_rows.values()) == 240
    for split in dataset.splits:
        pairs = dataset.pairs(split)
        for draw in range(6):
            assert pairs[draw::6] == perturb_lines(language, [pair.text for pair in pairs[::6]], draw=draw)


def test_workers_and_batch_size_change_nothing(write, tmp_path, monkeypatch):
    one = build_dataset(LOCAL, write(LINES), tmp_path / "one")
    monkeypatch.setattr(passage, "_BATCH_LINES", 7)
    monkeypatch.setattr(stream, "process_pool", partial(stream.process_pool, fork=True))
    two = build_dataset(LOCAL, write(LINES), tmp_path / "two", workers=2)
    assert (one.fingerprint, one.pairs("train")) == (two.fingerprint, two.pairs("train"))
    assert (
        one.fingerprint != build_dataset(get_language("no-shuffle"), write(LINES), tmp_path / "x").fingerprint
    )


def test_interrupted_work_is_redone_finished_work_is_not_and_changes_are_noticed(
    write, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    corpus, out = write(LINES), tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stream, "to_table", interrupt)
        build_dataset(LOCAL, corpus, out)
    with pytest.raises(RecoveryError, match="unfinished"):
        load_pairs(out)
    built = build_dataset(LOCAL, corpus, out)
    monkeypatch.setattr(stream, "perturb_passages", None)
    assert build_dataset(LOCAL, corpus, out).fingerprint == built.fingerprint
    with pytest.raises(RecoveryError, match="corpus_content was"):
        build_dataset(LOCAL, write([*LINES[:-1], "one changed line"]), out)
    (out / "test.parquet").write_bytes(b"half a file")
    with pytest.raises(RecoveryError, match=r"damaged .* Remove it"):
        load_pairs(out)


def test_an_empty_split_is_left_out_of_the_card(tmp_path):
    dataset = build_dataset(LOCAL, Corpus("grammar", first=9), tmp_path, Splits(validation_share=0))
    assert dataset.synthetic and "synthetic" in (tmp_path / "README.md").read_text()
    assert dataset.pairs("validation") == []
    assert datasets.load_dataset(str(tmp_path)).num_rows == {"train": 8, "test": 1}


def test_pairs_go_to_standard_output_in_order(monkeypatch, capsys):
    lines = ["the 🅁 line <|endoftext|> stays", "no", *LINES[:3], LINES[0]]
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO("\n".join(lines).encode())))
    )
    assert main(["perturb", "local-shuffle-w3", "-", "--seed", "3"]) == 0
    out, err = capsys.readouterr()
    lines.remove("no")
    assert [json.loads(line) for line in out.splitlines()] == [
        pair.row for pair in perturb_lines(LOCAL, lines, 3)
    ]
    assert "1 under 3 words" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--out OUT --train-size 271", "270 usable lines outside the test set"),
        ("--out OUT --test-size 300", "too few for 300 test lines"),
        ("--out OUT --test-corpus CORPUS", "No line of corpus is left for training"),
        ("--out OUT --test-corpus CORPUS --test-size 3", "not both"),
        ("--out OUT --validation-share 1", "must be below 1"),
        ("--out OUT --workers 0", "at least 1"),
        ("--out CORPUS", "is a file"),
        ("--train-size 5", "Add --out"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(flags, message, write, tmp_path, capsys):
    places = {"OUT": str(tmp_path / "out"), "CORPUS": str(write(LINES))}
    assert main(["perturb", "no-shuffle", places["CORPUS"], *(places.get(f, f) for f in flags.split())]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "out").exists()


def test_extra_corpora_add_to_training_alone(tmp_path):
    lines = LINES[:100] + [line.upper() for line in LINES]
    (tmp_path / "main.txt").write_text("\n".join(lines[:100]))
    (tmp_path / "more.txt").write_text("\n".join(lines))
    language, main = get_language("full-shuffle"), Corpus(tmp_path / "main.txt", min_words=1)
    alone = build_dataset(language, main, tmp_path / "alone")
    more = build_dataset(
        language, main, tmp_path / "more", extra_corpora=[Corpus(tmp_path / "more.txt", min_words=1)]
    )
    held_out = set()
    for split in ("validation", "test"):
        assert more.pairs(split) == alone.pairs(split) != []
        assert more.counts["dropped"][f"also in the {split} set"] == 2 * alone.counts[split]
        held_out |= {text for pair in alone.pairs(split) for text in (pair.text, pair.text.upper())}
    assert {pair.text for pair in more.pairs("train")} == set(lines) - held_out


def test_an_empty_split_is_announced_unless_it_is_a_test_set_that_nobody_wanted(write, tmp_path, capsys):
    command = ["perturb", "full-shuffle", str(write(LINES[:3])), "--out", str(tmp_path / "out")]
    assert main([*command, "--test-size", "0"]) == 0
    notices = capsys.readouterr().err
    assert "validation split has no lines" in notices and "test split has no lines" not in notices


def near_copies(number):
    line = f'Zoë said "it\'s shelf {number}", twice.'
    return [
        line,
        line.upper(),
        line.replace(" ", "\u00a0 "),
        line.replace(",", " ,").replace(".", " ."),
        line.replace("'", "\u2019").replace('"', "«\u202f", 1).replace('"', "\u202f»"),
        unicodedata.normalize("NFD", line),
        line.replace("shelf", "she\u00adlf\u200b"),
    ]


def shelves(lines):
    return {"".join(filter(str.isdigit, line)) for line in lines}


@pytest.mark.parametrize("route", ["corpus", "ids", "imported"])
def test_near_copies_never_straddle_splits(route, write, tmp_path):
    lines = [copy for number in range(60) for copy in near_copies(number)]
    out, splits = tmp_path / "out", Splits(test_size=8, validation_share=0.2)
    if route == "corpus":
        dataset = build_dataset(LOCAL, write(lines), out, Splits(train_size=201, test_size=8), lang="en")
        assert (dataset.counts["train"] + dataset.counts["validation"], dataset.counts["test"]) == (201, 8)
    elif route == "ids":
        rows = [json.dumps({"id": number, "text": line}) for number, line in enumerate(lines)]
        corpus = Corpus(write(rows, "a.jsonl"), id_column="id", lang="en")
        dataset = build_dataset(LOCAL, corpus, out, splits)
    else:
        file = write([json.dumps([[line, line] for line in lines])], "a.json")
        dataset = import_pairs("no-shuffle", file, out, splits, lang="en")
    found = [shelves(lines) for lines in texts(dataset).values()]
    assert all(found) and sum(map(len, found)) == len(set().union(*found))


def test_near_copies_of_a_test_corpus_leave_training(write, tmp_path):
    corpus = write([*near_copies(1), "İZMİR KIYISI UZUN", "Zoe said it's shelf 1, twice."])
    test = write([near_copies(1)[4], "İzmir kıyısı uzun"], "test.txt")
    dataset = build_dataset(
        "no-shuffle", corpus, tmp_path / "out", Splits(validation_share=0), test_corpus=test
    )
    assert texts(dataset)["train"] == ["Zoe said it's shelf 1, twice."]


def test_a_line_with_no_near_copy_is_split_by_the_hash_of_its_own_text():
    hashes = [int.from_bytes(hashlib.sha256(f"7\n{line}".encode()).digest()[:8], "little") for line in LINES]
    masks = assign(line_keys(LINES, 7), None, Splits(seed=7), "lines", Counter())
    test = set(np.argsort(np.array(hashes, np.uint64))[:30].tolist())
    assert set(np.flatnonzero(masks["test"]).tolist()) == test
    held_out = {index for index, value in enumerate(hashes) if value % 2**32 < 0.1 * 2**32}
    assert set(np.flatnonzero(masks["validation"]).tolist()) == held_out - test


def test_other_text_moves_words_in_a_tokenizer_of_its_own_and_says_so_once(write, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["perturb", "full-shuffle", str(write(RUSSIAN)), "--out", str(out)]) == 0
    assert capsys.readouterr().err.count("The text is in `ru`") == 1
    dataset = load_pairs(out)
    assert (dataset.lang, dataset.tokenizer.unit, dataset.tokenizer.name[:4]) == ("ru", "word", "bpe-")
    assert {(pair.lang, *set(pair.units)) for pair in dataset.pairs("train")} == {("ru", 1)}
    assert "language:\n- ru" in (out / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("flags", "lang", "unit"), [([], "ru", "word"), (["--lang", "en"], "en", "subword")])
def test_a_stream_is_judged_on_the_whole(flags, lang, unit, monkeypatch, capsys):
    text = "\n".join(LINES[:120] + RUSSIAN * 5)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))
    assert main(["perturb", "local-shuffle-w3", "-", *flags]) == 0
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert len(rows) == 320 and not any("\ufffd" in row["perturbed"] for row in rows)
    assert {(row["lang"], row["unit"], row["tokenizer"]) for row in rows} == {
        (lang, unit, "openai-community/gpt2")
    }


def test_a_begun_folder_keeps_its_units_unless_others_are_named(write, tmp_path):
    corpus, out = write(RUSSIAN), tmp_path / "out"
    first = build_dataset(LOCAL, corpus, out, unit="character", tokenizer="bpe-300", lang="uk")
    again = build_dataset(LOCAL, corpus, out)
    assert (again.tokenizer, again.lang) == (first.tokenizer, "uk")
    with pytest.raises(RecoveryError, match="lang was 'uk', now 'ru'"):
        build_dataset(LOCAL, corpus, out, lang="ru")


def test_a_survey_gives_the_datasets_splits_and_stores_nothing(write, tmp_path):
    corpus, splits = Corpus(write(LINES)), Splits(train_size=250)
    found = survey(Sources(corpus, splits))
    assert [path.name for path in tmp_path.iterdir()] == ["corpus.txt"]
    dataset = build_dataset(LOCAL, corpus, tmp_path / "out", splits)
    assert (found.lang, found.lines, found.tokens) == ("en", dataset.splits.num_rows, 7)
    assert {passage.text for passage in found.sample} < set(texts(dataset)["train"])
    assert not found.has_trees and found.sample[-1].number > 280


def test_a_treebanks_words_count_toward_min_words_once_words_are_found_to_move(write, capsys):
    def sentence(text, words):
        rows = [f"{n}\t{word}\t_\t_\t_\t_\t{n - 1}\tdep\t_\t_" for n, word in enumerate(words.split(), 1)]
        return "\n".join([f"# text = {text}", *rows, ""])

    long = [sentence(line, line.replace(".", " .")) for line in RUSSIAN[:3]]
    treebank = write([*long, sentence("Иди сюда!", "Иди сюда !"), ""], "ru.conllu")
    for flags, lines in (([], 4), (["--unit", "token"], 3)):
        assert main(["perturb", "no-shuffle", str(treebank), *flags]) == 0
        assert len(capsys.readouterr().out.splitlines()) == lines


def test_a_urls_key_is_stored_nowhere(write, tmp_path):
    write(LINES[:30])
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/corpus.txt?token=open.sesame"
        build_dataset(LOCAL, url, tmp_path / "out", extra_corpora=[url])
        server.shutdown()
    assert not any(b"sesame" in file.read_bytes() for file in (tmp_path / "out").iterdir())
