"""Damaged copies of good files give a result or our error. RECOVERY_HF_FUZZ multiplies the number of tries.

The readers of corpora and predictions have more fuzz tests beside their other tests.
"""

import bz2
import gzip
import io
import json
import lzma
import os
import random
import tarfile
import zipfile
from functools import cache

import pytest

from recovery_hf import (
    Corpus,
    RecoveryError,
    get_language,
    load_study,
    perturb_lines,
    read_lines,
    read_predictions,
)
from recovery_hf.experiments.redundancy.config import redundancy_config
from recovery_hf.experiments.redundancy.items import read_task
from recovery_hf.pairs.files import read_pair_file
from recovery_hf.runs.config import PRESETS, read_settings

TRIES = 30 * int(os.environ.get("RECOVERY_HF_FUZZ", 1))
LINES = ["The dog saw a cat.", "Où est le café, 🅁?", 'She said "no" twice.']
SCRAPS = [*(bytes([c]) for c in b'"\n\t,;{}[]-:&*0 \0\xff'), b"null", b"1e999", b"\\ud800", b"[" * 5000]


def damaged(content, rng):
    data = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 2, 8, 40])] = rng.choice([*SCRAPS, rng.randbytes(1), b""])
    return data


def pairs(path):
    return read_pair_file(Corpus(path), get_language("partial-reverse").markers)


@cache
def task_at(path):
    return redundancy_config({"tasks": [{"name": "mine", "source": str(path)}]}).tasks[0]


def task(path):
    return read_task(task_at(path))


def redundancy(path):
    return redundancy_config(read_settings(path, "redundancy"))


def lines(path):
    return list(read_lines(Corpus(path, min_words=0, paragraphs="wrapped" in path.name)))


def archives():
    zipped, tarred, text = io.BytesIO(), io.BytesIO(), "\n".join(LINES).encode()
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.txt"), text)
        archive.writestr(zipfile.ZipInfo("b.txt.bz2"), bz2.compress(text))
    with tarfile.open(fileobj=tarred, mode="w") as tape:
        member = tarfile.TarInfo("a.txt")
        member.size = len(text)
        tape.addfile(member, io.BytesIO(text))
    return {"a.zip": (lines, zipped.getvalue()), "a.tar": (lines, tarred.getvalue()[:2048])}


@cache
def samples():
    made = perturb_lines(get_language("partial-reverse"), [f"{k} {line}" for k in range(4) for line in LINES])
    rows = [{"text": line, "label": k % 2} for k, line in enumerate(LINES)]
    return {
        "pairs.jsonl": (pairs, "\n".join(json.dumps(pair.row) for pair in made)),
        "pairs.json": (pairs, json.dumps([[pair.perturbed, pair.text] for pair in made])),
        "pairs.csv": (pairs, "perturbed,text\n" + "".join(f"b {k} 🅁 a,b {k} a\n" for k in range(12))),
        "predictions.tsv": (read_predictions, 'input\tprediction\tactual\n"b a"\tb\ta b\nc\t"d ""e"""\tf\n'),
        "a.cha": (
            lines,
            "@Begin\n*A:\t<we go> [/] we &-um go(ne) [: went]\n\thome +... \x151_2\x15\n%com:\tx\n",
        ),
        "a.srt": (lines, "1\n00:00:01,000 --> 00:00:02,000\n<i>We go</i>\nhome &amp; dry.\n"),
        "a.conllup": (
            lines,
            "# global.columns = ID FORM HEAD MISC\n1-2\tdu\t_\t_\n1\tde\t2\t_\n2\tle\t0\ta=b\n",
        ),
        "a.html": (lines, "<p>We <b>go</b> home &amp; dry.<br>Où?<![CDATA[y]]><script>z</script>"),
        "wrapped.txt": (lines, "The dog saw a well-\nfed cat, and\nran.\n\nOù est le café?\n"),
        "a.txt.xz": (lines, lzma.compress("\n".join(LINES).encode())),
        "a.txt.bz2": (lines, bz2.compress("\n".join(LINES).encode())),
        "a.cha.gz": (lines, gzip.compress(b"@Begin\n*A:\twe go home .\n", mtime=0)),
        **archives(),
        "task.jsonl": (task, "\n".join(map(json.dumps, rows))),
        "task.json": (task, json.dumps(rows)),
        "task.csv": (task, 'text,label\n"A dog, a cat.",yes\nNo one came.,no\n'),
        "study.yaml": (load_study, (PRESETS / "study/laptop.yaml").read_text()),
        "redundancy.yaml": (redundancy, (PRESETS / "redundancy/laptop.yaml").read_text()),
    }


@pytest.mark.parametrize(
    "name",
    [
        *("pairs.jsonl", "pairs.json", "pairs.csv", "predictions.tsv", "task.jsonl", "task.json", "task.csv"),
        *("a.cha", "a.srt", "a.conllup", "wrapped.txt", "a.zip", "a.tar", "study.yaml", "redundancy.yaml"),
        *("a.txt.xz", "a.txt.bz2", "a.cha.gz", "a.html"),
    ],
)
def test_any_bytes_give_a_result_or_a_clear_error(tmp_path, name):
    (read, content), path, rng = samples()[name], tmp_path / name, random.Random(name)
    content = content if isinstance(content, bytes) else content.encode()
    path.write_bytes(content)
    assert read(path)
    refused = 0
    for _ in range(TRIES):
        path.write_bytes(damaged(content, rng))
        try:
            read(path)
        except RecoveryError:
            refused += 1
    assert refused
    assert refused < TRIES or name.endswith((".xz", ".bz2", ".gz"))  # Their checksums catch any damage.
