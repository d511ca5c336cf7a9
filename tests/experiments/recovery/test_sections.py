"""A grid wide enough for every section, with its figures checked against the stored predictions."""

import re
import shutil
from itertools import permutations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from tiny import STUDY, drawn_figures, kallini_stand_in

from recovery_hf import load_study, read_predictions, run_study
from recovery_hf.corpora.grammar import sentences
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.experiments.recovery.sections.damage import entropy_caption
from recovery_hf.experiments.recovery.sections.dose import rank_correlation
from recovery_hf.experiments.recovery.sections.length import sentence_length
from recovery_hf.experiments.recovery.sections.opening import invertible_apart
from recovery_hf.report.page import Figure
from recovery_hf.runs.config import overlay

LANGUAGES = ["local-shuffle-w2", "local-shuffle-w3", "full-shuffle"]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("grid"), sentences(300)
    short = [line for line in lines if len(line.split()) < 7][:50]
    long = [f"=1+1 <img src=x> $a_b$ {line}" for line in lines if len(line.split()) >= 7][:50]
    corpora = []
    for name, text in {"bnc_spoken": short, "gutenberg": long}.items():
        for part, kept in {"small": text[:20], "large": text[:40], "test": text[40:]}.items():
            (folder / f"{name}.{part}").write_text("\n".join(kept))
        sizes = {10_000: f"{folder / name}.small", 100_000: f"{folder / name}.large"}
        corpora.append({"name": name, "train_by_size": sizes, "test": f"{folder / name}.test"})
    scoring = {
        "metrics": ["exact_match", "f1", "adl", "perplexity"],
        "perplexity_model": str(kallini_stand_in(folder / "lm")),
    }
    train = {"steps": 2, "save_every": 1, "objective": "bag", "decoders": ["bag"], "keep_checkpoints": 0}
    changes = {
        "corpora": corpora,
        "languages": LANGUAGES,
        "validation_share": 0.3,
        "scoring": scoring,
        "train": train,
    }
    config = load_study(settings=overlay(STUDY, changes | {"pretrain": {"steps": 0}}))
    with drawn_figures():
        assert not run_study(config, folder / "out").failures
    return folder / "out"


def test_every_section_is_shown_and_each_figure_and_table_is_stored(grid):
    page = (grid / "report.html").read_text()
    shown, left_out = page.split("<h2>Left out")
    assert shown.count('<section id="section-') == shown.count('class="answer"') == 14
    assert left_out.count("<li>") == 1 and "Needs a study that pre-trains" in left_out
    links = set(re.findall(r'href="((?:figures|tables)/[^"]+)"', page))
    assert links == {
        path.relative_to(grid).as_posix() for path in [*grid.glob("figures/*"), *grid.glob("tables/*")]
    }
    assert all(path.read_bytes().startswith(b"%PDF") for path in grid.glob("figures/*"))
    assert "<img src=x>" not in page and "&lt;img" in page
    assert not re.search(r'(src|href)="(https?:)?//', page) and str(grid.parent) not in page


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
    assert table("against-copy").difference.item() == pytest.approx(ours - copy)
    assert table("dose").exact_match_gain.item() == pytest.approx((ours - copy) / (1 - copy))
    bins = table("length-bins", setup="copy")
    assert np.average(bins.exact_match, weights=bins.lines) == pytest.approx(copy)
    best = max((1, 2), key=lambda step: exact("seed-0", f"validation.bag.{step}"))
    assert table("best-checkpoints", metric="exact_match").step.item() == best
    assert table("passes-copy").exact_match.isna().item() == all(
        exact("seed-0", f"test.bag.{s}") <= copy for s in (1, 2)
    )


def test_the_report_opens_with_each_language_the_findings_and_one_figure(grid):
    page = (grid / "report.html").read_text()
    opening = page[page.index('id="opening"') : page.index("<nav>")]
    assert re.findall("<strong>(.*?)</strong>", opening) == ["the original", *LANGUAGES]
    assert opening.count("<img") == 1 and "small models" in opening
    claims = pd.read_csv(grid / "claims.csv")
    assert list(claims.columns[:5]) == ["claim", "verdict", "estimate", "ci_low", "ci_high"]
    assert claims.number.tolist() == [2, 3, 4, 8, 9] and "this study can test 5" in opening
    assert re.findall(r'class="verdict (\w+)', opening) == claims.verdict.tolist()
    defined = re.findall("<dt>(.*?):</dt>", page)
    assert len(defined) == len(set(defined)) and {"copy", "triple F1", "seed", "arc"} <= set(defined)


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        ([0.9, 0.8, 0.7, 0.1, 0.2, 0.6], ["exact match is 0.70 to 0.90, against 0.10 to 0.60."]),
        ([0.9, 0.8, 0.5, 0.1, 0.2, 0.6], []),
        ([0.9, 0.8, 0.7, 0.1, 0.2], []),
    ],
)
def test_invertible_languages_are_set_apart_only_where_they_all_do_better(scores, said):
    rows = pd.DataFrame({"language": list("abcxyz"[: len(scores)]), "exact_match": scores})
    languages = {name: SimpleNamespace(invertible=name in "abc") for name in rows.language}
    found = invertible_apart(SimpleNamespace(languages=languages), SimpleNamespace(rows=rows), "exact_match")
    assert [finding.split(": ")[1] for finding in found] == said


def test_a_doubt_about_the_entropies_names_the_sizes_that_it_concerns():
    def caption(*signatures):
        table = pd.DataFrame({"split": "train", "train_size": [2000, 30000], "signature": signatures})
        return entropy_caption(SimpleNamespace(table=table))

    small = "|sample:small"
    assert "only at 2,000 training lines. The sample is too small" in caption(small, "")
    assert "too small" in caption(small, small) and "only at" not in caption(small, small)
    assert "too small" not in caption("", "")


def test_three_languages_get_no_correlation(grid):
    assert not list(grid.glob("tables/correlations-*")) and not (grid / "tables/rulers.csv").exists()
    assert np.isnan(rank_correlation(pd.Series([1, 2, 3]), pd.Series([1, 2, 3]))).all()


def test_bins_are_in_order_and_one_of_few_lines_is_not_drawn(grid):
    results = Results(grid)
    results.lines["words"] = results.lines.line.map(dict(enumerate([15] * 5 + [3] * 5)))
    [_, _, figure, *_, table] = sentence_length(results).blocks
    assert table.frame.words.tolist()[:2] == ["≤5", "11–20"]
    assert {len(line.get_xdata()) for line in figure.figure.axes[0].lines} == {2}
    results.lines.loc[results.lines.line == 9, "words"] = 8
    *blocks, table = sentence_length(results).blocks
    assert table.frame.words.tolist()[:3] == ["≤5", "6–10", "11–20"]
    assert not any(isinstance(block, Figure) for block in blocks)


@pytest.mark.parametrize("second", [[1, 2, 3, 4, 5], [5, 1, 4, 2, 3], [1, 1, 2, 9, 3]])
def test_rank_correlations_have_exact_p_values(second):
    first = [0.1, 0.4, 0.5, 0.7, 2.0]
    observed = spearmanr(first, second).statistic
    p_value = np.mean(
        [abs(spearmanr(order, second).statistic) >= abs(observed) - 1e-9 for order in permutations(first)]
    )
    assert rank_correlation(pd.Series(first), pd.Series(second)) == pytest.approx((observed, p_value))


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
        assert page.evaluate("[...document.images].every(one => one.width / one.naturalWidth > 0.95)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        page.set_viewport_size({"width": 1280, "height": 800})
        assert page.locator("#recovery").evaluate("box => box.scrollWidth <= box.clientWidth")
