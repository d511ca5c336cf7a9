"""Every command reads its files with the same options, and refuses a mistake before any work."""

import gzip
import json
import os
import re

import pytest

from recovery_hf import RecoveryError, get_language, load_pairs, load_study, perturb_lines, read_predictions
from recovery_hf.cli import main
from recovery_hf.corpora import sources

LINES = [f"The {k} geese crossed the quiet village road at dusk." for k in range(12)]
GREEK = "το μικρό πλοίο φεύγει"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, **files):
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            (tmp_path / name.replace("_", ".")).write_bytes(data)
        return main(command.split()), *capsys.readouterr()

    return run


def text_pairs(language):
    return json.dumps([[p.perturbed, p.text] for p in perturb_lines(get_language(language), LINES)])


@pytest.mark.parametrize(
    "command",
    [
        "perturb no-shuffle a.csv --column 3 --header",
        "recover no-shuffle a.csv --decoder copy --column mine",
        "score a.csv --metrics exact_match --column mine",
        "import-pairs no-shuffle a.csv --out pairs --column mine --test-size 0",
    ],
)
def test_the_advice_names_a_flag_that_works(run, command):
    rows = "".join(f"{GREEK} {k};{GREEK} {k};{GREEK} {k}\n" for k in range(12))
    status, _, err = run(command, a_csv=f"input;actual;mine\n{rows}".encode("cp1253"))
    assert status == 2 and "--encoding" in err
    status, out, err = run(f"{command} --encoding cp1253 --format csv --delimiter ; --no-quoting")
    assert status == 0 and (GREEK in out or "1.000" in out or "12 of 12" in err)


def test_advice_on_a_task_names_a_key_that_works(run):
    rows = f"{GREEK},0\n{GREEK} πια,1\n{GREEK} ξανά,-1\n".encode("cp1253")
    config = (
        "tasks: [{name: mine, source: a.csv, header: false, column: 1, label: 2, labels: {0: a, 1: b}%s}]"
    )
    status, _, err = run("redundancy a.yaml --check", a_csv=rows, a_yaml=config % "")
    assert status == 2 and "encoding" in err
    status, out, _ = run("redundancy a.yaml --check", a_yaml=config % ", encoding: cp1253")
    assert (status, json.loads(out)["items"], json.loads(out)["dropped"]) == (0, 2, {"with no label": 1})


def test_a_config_may_give_a_column_by_number(tmp_path):
    (tmp_path / "a.yaml").write_text("preset: quickstart\ncorpora: [{train: {source: a.csv, column: 2}}]")
    assert load_study(tmp_path / "a.yaml").corpora[0].train.column == "2"


def test_recover_reads_one_column_and_keeps_its_rows(run):
    status, out, _ = run("recover no-shuffle a.csv --decoder copy", a_csv='id,text\n1," b, a"\n2,\n3,c\n')
    assert (status, [json.loads(line)["prediction"] for line in out.splitlines()]) == (0, [" b, a", "", "c"])
    status, _, err = run("score a.jsonl --metrics exact_match", a_jsonl=out)
    assert status == 2 and "no originals" in err


def test_a_table_without_names_has_the_studys_order(tmp_path):
    (tmp_path / "a.tsv").write_text("b a\ta a\ta b\n")
    [found] = read_predictions(tmp_path / "a.tsv", header=False)
    assert (found.pair.perturbed, found.prediction, found.pair.text) == ("b a", "a a", "a b")


@pytest.mark.parametrize(
    ("language", "other"),
    [
        ("full-shuffle", "deterministic-shuffle-s21"),
        ("even-odd-shuffle", "no-shuffle"),
        ("local-shuffle-w3", "full-shuffle"),
        ("partial-reverse", "full-reverse"),
        ("full-reverse", "no-reverse"),
        ("word-shuffle", "full-shuffle"),
    ],
)
def test_imported_pairs_are_checked_against_their_rule(run, tmp_path, language, other):
    _, _, err = run(f"import-pairs {language} a.json --out right", a_json=text_pairs(language))
    assert f"12 of 12 pairs of a follow the rule of {language}." in err
    status, _, err = run(f"import-pairs {language} a.json --out wrong", a_json=text_pairs(other))
    assert status == 2 and "--no-checks" in err
    status, _, err = run(f"import-pairs {language} a.json --out wrong --no-checks")
    card = (tmp_path / "wrong/README.md").read_text()
    assert status == 0 and all(re.search(r"\b[012] of 12 pairs", text) for text in (err, card))
    assert "seed 57" not in card and "data seed" not in card


def test_pairs_are_checked_wherever_they_meet_a_language(run, tmp_path):
    ours = "".join(json.dumps(p.row) + "\n" for p in perturb_lines(get_language("even-odd-shuffle"), LINES))
    assert "0 of 12" in run("recover full-shuffle a.jsonl --decoder inverse", a_jsonl=ours)[2]
    with pytest.raises(RecoveryError, match="0 of 12"):
        load_pairs(tmp_path / "a.jsonl", language="word-hop")


def test_the_studys_files_get_a_truthful_message(run, shared):
    for file, language, message in [
        ("bnc_spoken_localShuffle3", "local-shuffle-w3", "759 of 759"),
        ("gutenberg_localShuffle5", "local-shuffle-w5", "78 of 1,000"),
    ]:
        assert (
            message in run(f"import-pairs {language} {shared}/data/study/pairs/{file}.json --out {file}")[2]
        )


def test_a_file_that_is_held_whole_has_limits(run, monkeypatch):
    rows = gzip.compress(b"input,prediction,actual\n" + b"a,b,c\n" * 500)
    monkeypatch.setattr(sources, "MAX_HELD_ROWS", 100)
    assert "limit of 100 rows" in run("score a.gz", a_gz=rows)[2]
    monkeypatch.setattr(sources, "MAX_HELD_BYTES", 1000)
    assert "limit of 1,000 bytes" in run("recover no-shuffle a.gz --decoder copy")[2]


def test_output_goes_through_a_link_and_into_a_pipe(run, tmp_path):
    (tmp_path / "link").symlink_to("real/out.jsonl")
    assert run("recover no-shuffle a.txt --decoder copy --out link", a_txt="a b c")[0] == 0
    assert (tmp_path / "link").is_symlink() and "a b c" in (tmp_path / "real/out.jsonl").read_text()
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert run("recover no-shuffle a.txt --decoder copy --out pipe")[0] == 0
        assert (tmp_path / "pipe").is_fifo() and "a b c" in pipe.read()


def test_arcs_are_no_formulas(run, tmp_path):
    rows = "input,prediction,actual\na,=A1 beats @B2 today,=A1 beats @B2 today\n"
    assert run("score a.csv --metrics exact_match --parser en_core_web_sm --arcs b.csv", a_csv=rows)[0] == 0
    arcs = (tmp_path / "b.csv").read_text()
    assert ",'@B2," in arcs and not re.search(",[=@]", arcs)
