"""Each tab, driven in Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)> <b>${7*6}</b> {{x}} **y**"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def page(browser, url):
    """One for all the tests, since loading it costs more than any of them."""
    page = browser.new_page(reduced_motion="reduce")
    page.set_default_timeout(20_000)
    page.route(lambda address: not address.startswith((url, "data:", "blob:")), lambda route: route.abort())
    page.goto(url)
    return page


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel").filter(visible=True)


def choose(tab, label, option):
    tab.get_by_label(label, exact=True).click()
    tab.page.get_by_role("option", name=option, exact=True).click()


def test_perturb(page):
    view = page.locator("#perturbed")
    expect(view.get_by_text("Surviving arcs")).to_be_visible()
    expect(view.locator(".arcs svg:visible")).to_have_count(2)
    expect(view.locator(".arcs svg.across:visible")).to_have_count(2)
    tab = open_tab(page, "Perturb")
    choose(tab, "Impossible language", "local-shuffle")
    tab.get_by_label("number input for Window").fill("5")
    expect(view).to_contain_text("local-shuffle-w5")
    kept, arcs = map(int, re.search(r"(\d+) of (\d+)", view.inner_text()).groups())
    after = view.locator(".arcs svg:visible").last
    assert [after.locator(f".arc.{kind}").count() for kind in ("kept", "flipped")] == [kept, arcs - kept]
    colours = after.locator(".arc path:not(.tip)").evaluate_all(
        "all => all.map(e => getComputedStyle(e).stroke)"
    )
    assert len(set(colours)) == 2

    tab.get_by_role("radio", name="character").check()
    expect(view.locator(".chip.moved:visible")).to_have_count(len("The old dog sees a cat in the park."))
    tab.get_by_role("radio", name="default").check()
    choose(tab, "Impossible language", "head-final")
    expect(view.locator(".chip.moved").last).to_have_text("sees")
    choose(tab, "Impossible language", "word-hop")
    expect(view).to_contain_text("The subwords move")

    choose(tab, "Impossible language", "no-shuffle")
    expect(tab.get_by_label("Seed")).to_be_hidden()
    tab.get_by_label("Sentence").fill(MARKUP)
    tab.get_by_role("button", name="Perturb").click()
    expect(view.locator("dd")).to_have_text(MARKUP)
    expect(view.locator("img, b")).to_have_count(0)


def test_a_half_typed_number_is_no_error(page):
    tab, view = open_tab(page, "Perturb"), page.locator("#perturbed")
    choose(tab, "Impossible language", "local-shuffle")
    expect(view).to_contain_text("local-shuffle-w")
    tab.get_by_label("Seed").fill("")
    for label, number in (("number input for Window", "10"), ("Seed", "12")):
        tab.get_by_label(label).fill("")
        tab.get_by_label(label).press_sequentially(number, delay=100)
    expect(view).to_contain_text("local-shuffle-w10")
    assert page.locator(".toast-body").count() == 0
    tab.get_by_label("Sentence").fill("a" * 301)
    tab.get_by_role("button", name="Perturb").click()
    expect(page.get_by_text("the limit is 300").first).to_be_visible()
    page.locator(".toast-close").first.click()


def test_recover(page):
    tab, view = open_tab(page, "Recover"), page.locator("#recovered")
    expect(view).to_contain_text("at step 20")
    expect(view).to_contain_text("synthetic sentences")
    expect(view.locator("th")).to_have_text(["", "model", "copy (floor)", "inverse (ceiling)"])
    choose(tab, "Model", "local-shuffle-w3 on grammar")
    expect(view.locator("th")).to_have_text(["", "model", "copy (floor)"])
    tab.get_by_label("range slider for Checkpoint").press("ArrowLeft")
    expect(view).to_contain_text("at step 10")
    open_tab(page, "Score")
    open_tab(page, "Recover")
    expect(view).to_contain_text("at step 10")
    choose(tab, "Model", "partial-reverse on grammar")
    expect(view).to_contain_text("inverse (ceiling)")
    expect(view).to_contain_text("at step 20")
    tab.get_by_label("Sentence").fill("<b>one</b> two")
    tab.get_by_role("radio", name="bag").check()
    expect(view.locator("dd").first).to_have_text("<b>one</b> two")
    expect(view.locator("dd").nth(2).locator(".right, .wrong").first).to_be_visible()
    expect(view.locator("b")).to_have_count(0)


def test_score(page, tmp_path, tiny_model):
    tab, view = open_tab(page, "Score"), page.locator("#scored")
    expect(view).to_contain_text("Lines: 3.")
    (tmp_path / "lines.txt").write_text("Zoë left.\r\n", "utf-16")
    with page.expect_file_chooser() as chooser:
        tab.get_by_role("button", name="Upload references").click()
    chooser.value.set_files(tmp_path / "lines.txt")
    expect(tab.get_by_role("textbox").first).to_have_value("Zoë left.")
    tab.get_by_role("textbox").first.fill(MARKUP)
    tab.get_by_role("textbox").nth(1).fill(MARKUP)
    tab.get_by_role("button", name="Score", exact=True).click()
    expect(view.locator("table").last.locator("td")).to_have_text([MARKUP, MARKUP])
    expect(view).to_contain_text("Give the inputs too")
    expect(view.get_by_role("row", name="exact match")).to_contain_text("1.000")
    (tmp_path / "all.csv").write_text("input,prediction,actual\nb a,a b,a b\nd c,d c,c d\n")
    with page.expect_file_chooser() as chooser:
        tab.get_by_role("button", name="Score one file").click()
    chooser.value.set_files(tmp_path / "all.csv")
    expect(view.get_by_role("row", name="exact match")).to_contain_text("0.500")

    with page.expect_file_chooser() as chooser:
        tab.get_by_role("button", name="Upload predictions").click()
    chooser.value.set_files(tiny_model / "predictions/test.bag.20.jsonl")
    expect(view).to_contain_text("Lines: 12.")
    tab.get_by_role("textbox").nth(1).press("x")
    expect(view).not_to_contain_text("Lines:")
    expect(tab.get_by_role("textbox").first).to_have_value("")


def test_redundancy(page):
    tab, view = open_tab(page, "Redundancy"), page.locator("#reordered")
    expect(view.locator("tr")).to_have_count(7)
    expect(view).to_contain_text("It is a toy")
    tab.get_by_label("Sentence").fill("&amp;cats")
    tab.get_by_role("button", name="Scramble").click()
    expect(view.locator("td").first).to_have_text("&amp;cats")


def test_results(page):
    open_tab(page, "Results")
    figures = page.locator("#results img")
    expect(figures).to_have_count(2)
    assert figures.first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    expect(page.locator("#results table")).to_contain_text("partial-reverse")
    expect(page.locator("#results .finding").first).to_be_visible()
    assert page.locator("#results .scroll").evaluate("e => e.scrollWidth <= e.clientWidth")


def test_a_dark_phone_has_light_text_and_no_sideways_scroll(page):
    tab = open_tab(page, "Perturb")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 375, "height": 740})
    tab.get_by_label("Sentence").fill(" and ".join(["the old dog sees a small cat there"] * 4))
    tab.get_by_role("button", name="Perturb").click()
    expect(page.locator("#perturbed dd")).to_contain_text("there")
    for text in (".tokens text", ".arcs .word"):
        fill = page.locator(f"#perturbed {text}").first.evaluate("e => getComputedStyle(e).fill")
        assert min(map(int, fill.removeprefix("rgb(").removesuffix(")").split(","))) > 200
    words = page.locator("#perturbed .arcs .word:visible")
    boxes = words.evaluate_all("all => all.map(e => e.getBoundingClientRect().toJSON())")
    assert len(boxes) == 2 * 35 and all(
        box["height"] >= 12 and box["x"] + box["width"] <= 375 for box in boxes
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    expect(page.get_by_role("tab")).to_have_count(5)
    expect(page.locator("h1")).to_have_css("font-size", "20px")
