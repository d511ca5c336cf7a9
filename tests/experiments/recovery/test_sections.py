"""A grid wide enough for every section, with its figures checked against the stored predictions."""

import re
import shutil
from contextlib import nullcontext
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import permutations, product
from threading import Thread
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from tiny import STUDY, drawn_figures, kallini_stand_in

from recovery_hf import RecoveryError, load_results, load_study, read_predictions, run_study
from recovery_hf.corpora.grammar import sentences
from recovery_hf.experiments.recovery import report
from recovery_hf.experiments.recovery.analysis import Analysis
from recovery_hf.experiments.recovery.sections.damage import damage
from recovery_hf.experiments.recovery.sections.learning import _relation
from recovery_hf.experiments.recovery.sections.opening import overview
from recovery_hf.experiments.recovery.sections.scores import published_values
from recovery_hf.report import page as pages
from recovery_hf.runs.config import overlay

LANGUAGES = ["local-shuffle-w2", "local-shuffle-w3", "full-shuffle"]
KEY = "s3cr3t"
# spaCy has no parser for Bulgarian.
BULGARIAN = [
    " ".join(words)
    for words in product(
        ["Детето", "Учителят", "Баба ми", "Съседът", "Котката"],
        ["вижда", "търси", "носи", "рисува", "обича"],
        ["червената ябълка.", "стария хляб вкъщи."],
    )
]


def _store_drawing_the_first_of_each_kind(block, *where, store=pages._store):
    """A folded figure repeats an open one for another corpus or size."""
    with nullcontext() if getattr(block, "folded", True) else drawn_figures():
        return store(block, *where)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """The one report of a study whose figures are really drawn."""
    folder, lines = tmp_path_factory.mktemp("grid"), sentences(300)
    short = [line for line in lines if len(line.split()) < 7][:50]
    long = [f"=1+1 <img src=x> $a_b$ {line}" for line in lines if len(line.split()) >= 7][:50]
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    corpora = []
    for name, text in {"bnc_spoken": short, "gutenberg": long, "bulgarian": BULGARIAN}.items():
        for part, kept in {"small": text[:20], "large": text[:40], "test": text[40:]}.items():
            (folder / f"{name}-{part}.txt").write_text("\n".join(kept), "utf-8")
        sizes = {10_000: f"{folder / name}-small.txt", 100_000: f"{folder / name}-large.txt"}
        test = f"http://127.0.0.1:{server.server_port}/{name}-test.txt?token={KEY}"
        corpora.append({"name": name, "train_by_size": sizes, "test": test})
    changes = {
        "corpora": corpora,
        "languages": LANGUAGES,
        "only": [
            {"corpora": ["bnc_spoken"], "train_sizes": [100_000]},
            {"corpora": ["bnc_spoken"], "train_sizes": [10_000], "languages": ["full-shuffle"]},
            {"corpora": ["gutenberg", "bulgarian"], "train_sizes": [100_000], "languages": ["full-shuffle"]},
        ],
        "validation_share": 0.3,
        "controls": True,
        "scoring": {"metrics": [], "perplexity_model": str(kallini_stand_in(folder / "lm"))},
        "pretrain": {"steps": 1},
        "train": {
            "steps": 2,
            "save_every": 1,
            "objective": "bag",
            "decoders": ["bag"],
            "keep_checkpoints": 0,
        },
    }
    with server, patch.object(pages, "_store", _store_drawing_the_first_of_each_kind):
        assert not run_study(load_study(settings=overlay(STUDY, changes)), folder / "out").failures
        server.shutdown()
    return folder / "out"


@pytest.fixture
def results(grid):
    return Analysis(grid)


def test_every_section_is_shown_and_each_figure_and_table_is_stored(grid):
    page = (grid / "report.html").read_text()
    assert page.count('<section id="section-') == 13
    links = set(re.findall(r'href="((?:figures|tables)/[^"]+)"', page))
    assert links == {
        path.relative_to(grid).as_posix() for path in [*grid.glob("figures/*"), *grid.glob("tables/*")]
    }
    drawn = [path for path in grid.glob("figures/*") if path.read_bytes().startswith(b"%PDF")]
    kinds = "arcs curves overview"
    assert set(kinds.split()) <= {path.stem.split("-")[0] for path in drawn}
    assert "<img src=x>" not in page and "&lt;img" in page
    assert not re.search(r'(src|href)="(https?:)?//', page) and str(grid.parent) not in page
    words = re.sub(r'"data:[^"]*"', "", page)
    assert not re.search(r"\bnan\b|\binf\b|\ufffd|ruler|\(paper\)", words)


def test_each_corpus_is_reported_by_the_metrics_that_it_has(grid):
    corpora = pd.read_csv(grid / "tables/corpora.csv").set_index("corpus")
    assert corpora.loc["bulgarian", ["natural language", "unit"]].tolist() == ["bg", "word"]
    assert corpora.loc["gutenberg", ["natural language", "unit"]].tolist() == ["en", "subword"]
    metrics = pd.read_csv(grid / "tables/recovery.csv").groupby("corpus").metric.agg(set)
    assert metrics["gutenberg"] - metrics["bulgarian"] == {"f1", "adl"}
    assert "bulgarian" not in set(
        pd.read_csv(grid / "tables/damage.csv").dropna(subset="exact_input_adl").corpus
    )


def test_a_urls_key_is_in_nothing_that_is_made_to_be_shared(grid, results):
    shared = [grid / "report.html", *grid.glob("*.csv"), *grid.glob("tables/*")]
    assert [path.name for path in shared if KEY in path.read_text()] == []
    assert "/gutenberg-test.txt" in (grid / "tables/settings.csv").read_text()
    reason = f"https://me:{KEY}@example.org/a.txt?sig={KEY} failed with url: /a.txt?sig={KEY} (503)"
    [note] = report._notes(results, {results.runs[0]: reason})
    assert note.endswith("https://example.org/a.txt failed with url: /a.txt (503)")


def test_only_the_papers_own_measures_are_set_against_its_values(results):
    def compared():
        return set(published_values(results).blocks[0].frame.metric)

    assert compared() == {"exact_match", "f1", "adl"}
    inputs = results.table.metric == "exact_input_adl"
    results.table.loc[inputs, "metric"] = "paper_input_adl"
    assert compared() == {"exact_match", "f1", "adl", "paper_input_adl"}
    assert "paper_input_adl" not in damage(results).blocks[0].frame


def test_scores_with_unknown_names_or_no_values_are_passed_over(grid, tmp_path):
    results = Analysis(
        shutil.copytree(grid, tmp_path / "out", ignore=shutil.ignore_patterns("*.safetensors"))
    )
    for score in (score for scored in results.sets for score in scored.record["scores"]):
        if score["metric"] in ("f1", "perplexity"):
            score["metric"] += "_of_old"
        elif score["metric"] in ("adl", "bleu"):
            score |= {"value": None, "ci_low": None, "ci_high": None}
            score["per_line"] = score["per_line"] and [None] * len(score["per_line"])
    shown, left_out = report._write(results).read_text().split('id="left-out"')
    assert left_out.count("<li>") == 3 and "Needs adl among the metrics" in left_out
    assert "of old" not in shown and not re.search(r"\bnan\b", shown)


def test_the_tables_agree_with_the_predictions(grid):
    def table(name, **where):
        frame = pd.read_csv(grid / f"tables/{name}.csv")
        where |= {"corpus": "bnc_spoken", "language": "local-shuffle-w2", "train_size": 100_000}
        return frame[(frame[list(where)] == pd.Series(where)).all(axis=1)]

    def exact(folder, name):
        lines = read_predictions(
            grid / "runs/bnc_spoken/local-shuffle-w2/100000" / folder / f"predictions/{name}.jsonl"
        )
        return np.mean([line.prediction == line.pair.text for line in lines])

    ours, copy = exact("seed-0", "test.bag.2"), exact("references", "test.copy.0")
    assert 0 < copy < 1
    assert table("recovery", metric="exact_match", setup="copy")["mean"].item() == pytest.approx(copy)
    lines = load_results(grid).lines.query("corpus == 'bnc_spoken' and language == 'local-shuffle-w2'")
    means = lines.groupby("system")[["exact_match", "bleu"]].mean()
    assert means.exact_match[["bag", "copy"]].tolist() == pytest.approx([ours, copy])
    lead = (means.loc["bag"] - means.loc["copy"])[Analysis(grid).evidence.shown[0].metric]
    assert table("against-copy").difference.item() == pytest.approx(lead)


def test_the_lines_are_a_row_for_each_test_line_run_and_system(grid):
    tables = load_results(grid)
    lines, keys = tables.lines, ["corpus", "language", "train_size", "system"]
    pd.testing.assert_frame_equal(lines, pd.read_parquet(grid / "lines.parquet"))
    assert set(lines.groupby(keys).size()) == {10} and {"bag", "copy", "inverse"} <= set(lines.system)
    assert lines.seed.notna().equals(lines.system == "bag")
    assert (lines.exact_match == (lines.prediction == lines.text))[lines.corpus != "bulgarian"].all()
    assert (lines.groupby("item").text.nunique() == 1).all() and lines.item.nunique() == 30
    last = tables.scores.query("metric == 'bleu' and split == 'test'").drop_duplicates(keys, keep="last")
    assert lines.groupby(keys).bleu.mean().to_dict() == pytest.approx(last.set_index(keys).value.to_dict())
    assert len(tables.scores) == len(pd.read_csv(grid / "results.csv"))
    assert tables.claims.note.tolist() == pd.read_csv(grid / "claims.csv").note.tolist()


def test_results_are_not_loaded_without_a_damaged_set(grid, tmp_path):
    out = shutil.copytree(grid, tmp_path / "out", ignore=shutil.ignore_patterns("*.safetensors"))
    next(out.rglob("test.bag.2.json")).write_text("{")
    with pytest.raises(RecoveryError, match="is damaged"):
        load_results(out)
    with pytest.raises(RecoveryError):
        load_results(tmp_path)


def test_the_leading_figure_sets_the_model_between_copy_and_the_ceiling(results):
    group, panels = results.evidence.shown[0], overview(results).figure.axes
    rows = results.table.query("final and corpus == 'bnc_spoken' and train_size == 100_000")
    scores = rows[rows.metric == group.metric].set_index(["language", "system"]).value
    for language, panel in zip(LANGUAGES, panels, strict=True):
        systems = [name for name in ("copy", "bag", "ngram", "inverse") if name in scores[language]]
        assert [bar.get_width() for bar in panel.patches] == pytest.approx(scores[language][systems].tolist())
        assert ("unknown" in panel.texts[-1].get_text()) == (language != "full-shuffle")


def test_the_report_opens_with_each_language_the_findings_and_one_figure(grid):
    page = (grid / "report.html").read_text()
    opening = page[page.index('id="opening"') : page.index("<nav>")]
    assert re.findall("<strong>(.*?)</strong>", opening) == ["the original", *LANGUAGES]
    assert opening.count("<img") == 1 and "small models" in opening
    claims = pd.read_csv(grid / "claims.csv")
    assert list(claims.columns[:5]) == ["claim", "verdict", "estimate", "ci_low", "ci_high"]
    assert claims.verdict.tolist() == ["not tested"] * 9 and "A test needs 3 seeds" in claims.note[0]
    assert "This study tests none" in opening and "standard deviation" not in page
    defined = re.findall("<dt>(.*?):</dt>", page)
    assert len(defined) == len(set(defined)) and {"copy", "triple F1", "seed", "arc"} <= set(defined)


@pytest.mark.parametrize("second", [[1, 2, 3, 4, 5], [5, 1, 4, 2, 3]])
def test_rank_correlations_have_exact_p_values(second):
    first = [0.1, 0.4, 0.5, 0.7, 2.0]
    observed = spearmanr(first, second).statistic
    p_value = np.mean(
        [abs(spearmanr(order, second).statistic) >= abs(observed) - 1e-9 for order in permutations(first)]
    )
    said = _relation(pd.Series(first), pd.Series(second), "BLEU")
    assert said.endswith(f"is {observed:+.2f}, with a permutation p-value of {p_value:.3f}.")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_report_opens_in_a_browser_with_no_request_and_fits_a_phone(grid):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((grid / "report.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        # Unscaled, a figure's text is 12 pixels high.
        scales = page.locator("figure img").evaluate_all(
            "all => all.map(one => one.width / one.naturalWidth)"
        )
        assert min(scales) > 0.95
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        term = page.locator("#opening .term").first
        shown = "one => getComputedStyle(one, '::after').content"
        assert term.evaluate(shown) == "none"
        term.click()
        assert term.get_attribute("data-definition") in term.evaluate(shown)
        page.set_viewport_size({"width": 1280, "height": 800})
        assert page.locator("#recovery").evaluate("box => box.scrollWidth <= box.clientWidth")
