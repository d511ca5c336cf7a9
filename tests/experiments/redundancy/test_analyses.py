import numpy as np
import pandas as pd
import pytest

from recovery_hf.core.words import chance_bits
from recovery_hf.experiments.redundancy import results
from recovery_hf.experiments.redundancy.results import regression_rows
from recovery_hf.report.page import Unsupported
from recovery_hf.runs.stage import Stored


@pytest.fixture(autouse=True)
def few_items(monkeypatch):
    monkeypatch.setattr(results, "_LEAST_ITEMS", 1)


def task(plain, scrambled, sentences):
    """`plain` and `scrambled` say which answers are right. A sentence is (row, words, log2 q, log2 p)."""
    items = pd.DataFrame({"row": range(1, len(plain) + 1), "label": "a", "correct": plain})
    items["prediction"] = np.where(plain, "a", "b")
    for draw, column in enumerate(np.transpose(scrambled), 1):
        items[f"prediction_{draw}"] = np.where(column, "a", "b")
    items["scramblings"], items["consistent"] = draw * items.correct, np.sum(scrambled, 1) * items.correct
    rows = pd.DataFrame(sentences, columns=["row", "words", "log2_q", "log2_p"])
    rows["text"] = [" ".join(map(str, range(int(words)))) for words in rows.words]
    rows = pd.concat([rows.assign(scrambling=n + 1) for n in range(draw)], ignore_index=True)
    rows["pmi_per_word"] = (rows.log2_q - rows.log2_p) / rows.words
    rows = rows.assign(order_information=-rows.log2_q, chance_bits=rows.text.map(chance_bits))
    return {"t": (Stored(items, {}, {}), Stored(rows, {}, {}))}


SMALL = (
    [True, False, True],
    [[True, False], [True, True], [False, False]],
    [(1, 2, -0.5, -10), (1, 4, -2, -40), (2, 2, -1, -10), (2, 4, -1, -40), (3, 1, 0, -7)],
)


def test_the_text_keeps_right_items_and_averages_their_sentences():
    items, left_out = regression_rows(task(*SMALL), "pmi_per_word")
    assert items.drop(columns="task").to_numpy().tolist() == [[1, 7.125, 3, 2, 1], [3, 7, 1, 2, 0]]
    assert left_out == 0


def test_redundancy_pools_an_items_sentences_and_one_word_has_none():
    items, left_out = regression_rows(task(*SMALL), "redundancy", 0)
    assert items.pmi.tolist() == pytest.approx([1 - 2.5 / np.log2(2 * 24)]) and left_out == 1


def test_the_code_keeps_right_scramblings_and_takes_minima_where_answers_differ():
    rows, _ = regression_rows(task(*SMALL), "released_code", 0)
    assert rows[["row", "pmi", "consistent"]].to_numpy().tolist() == [[1, 7.125, 1], [2, 9.5, 0], [2, 9.5, 0]]


def test_the_placebo_keeps_only_the_effect_that_the_steps_make():
    rng, count = np.random.default_rng(0), 1500
    log2_p = rng.normal(-100, 20, (count, 3))
    plain, scrambled = log2_p.mean(axis=1) < -100, rng.random((count, 2)) < 0.7

    def link(comparison, sentences_an_item):
        sentences = [(row + 1, 10, -5, p) for row in range(count) for p in log2_p[row, :sentences_an_item]]
        rows, _ = regression_rows(task(plain, scrambled, sentences), comparison, 0)
        assert len(rows) == scrambled.sum()
        return rows.pmi.corr(rows.consistent)

    # With one sentence, the mean and the minimum are the same.
    assert link("released_code", 1) > 0.3 and abs(link("placebo", 1)) < 0.06
    assert link("placebo", 3) < -0.3


def test_rows_that_cannot_be_fitted_say_what_they_lack(monkeypatch):
    _, scrambled, sentences = SMALL
    with pytest.raises(Unsupported, match="answered wrongly"):
        regression_rows(task([True] * 3, scrambled, sentences[1:]), "released_code")
    with pytest.raises(Unsupported, match="differ in the predictor"):
        regression_rows(task([True] * 3, scrambled, [(row, 2, -1, -9) for row in (1, 2, 3)]), "pmi_per_word")
    monkeypatch.undo()
    with pytest.raises(Unsupported, match="needs 10 items"):
        regression_rows(task(*SMALL), "pmi_per_word")


def test_chance_counts_distinct_orders():
    assert list(map(chance_bits, ["a b c", "a a b", "a a", "a"])) == pytest.approx(np.log2([6, 3, 1, 1]))
