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
    page = browser.new_page(reduced_motion="reduce", permissions=["clipboard-read", "clipboard-write"])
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


def paste(box, text):
    box.evaluate("(_, text) => navigator.clipboard.writeText(text)", text)
    box.press("Control+a")
    box.press("Control+v")
    expect(box).to_have_value(text)


def upload(tab, button, file):
    with tab.page.expect_file_chooser() as chooser:
        tab.get_by_role("button", name=button).click()
    chooser.value.set_files(file)


def expect_refusal(view, reason):
    """The reason stands alone where the answer stood, with no message that fades and no panel over a box."""
    expect(view.get_by_role("alert")).to_contain_text(reason)
    expect(view.locator("table, dl")).to_have_count(0)
    expect(view.page.locator(".toast-body, span.error")).to_have_count(0)
    assert " --" not in view.inner_text()


def test_the_first_screen_recovers_a_pasted_sentence(page):
    tab, view = page.get_by_role("tabpanel").filter(visible=True), page.locator("#recovered")
    expect(view.locator("th")).to_have_text(["", "observer", "copy (floor)"])
    box, lines = tab.get_by_label("Your sentence"), view.locator("dd")
    paste(box, "We don’t sell fresh bread here.")
    expect(lines).to_have_count(0)
    box.press("Enter")
    expect(lines.first).to_have_text("We don’t sell fresh bread here.")
    expect(lines.last.locator(".right, .wrong")).to_have_count(7)
    scrambled = lines.nth(1).inner_text()
    paste(tab.get_by_label("Random seed"), "20261229")
    expect(lines.nth(1)).not_to_have_text(scrambled)

    box.press("Control+a")
    box.press("Delete")
    expect(lines).to_have_count(0)
    box.press("Enter")
    expect_refusal(view, "Type a sentence")
    paste(box, "Старый рыбак чинит сети.")
    box.press("Enter")
    expect_refusal(view, "knows only “en”")


def test_perturb(page):
    tab, view = open_tab(page, "Perturb"), page.locator("#perturbed")
    expect(view.get_by_text("Surviving arcs")).to_be_visible()
    expect(view.locator(".arcs svg:visible")).to_have_count(2)
    expect(view.locator(".arcs svg.across:visible")).to_have_count(2)
    expect(tab.get_by_label("Seed")).to_be_hidden()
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
    tab.get_by_role("radio", name="word", exact=True).check()
    choose(tab, "Impossible language", "head-final")
    expect(view.locator(".chip.moved").last).to_have_text("sees")
    choose(tab, "Impossible language", "word-hop")
    expect(view).to_contain_text("The subwords move")

    choose(tab, "Impossible language", "no-shuffle")
    expect(tab.get_by_label("Seed")).to_be_hidden()
    tab.get_by_role("radio", name="subword").check()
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
    tab.get_by_label("Seed").fill("1.5")
    expect_refusal(view, "seed must be a whole number")
    tab.get_by_label("Seed").fill("1")
    expect(view).to_contain_text("local-shuffle-w10")
    choose(tab, "Impossible language", "partial-reverse")
    expect(view).to_contain_text("[R]")
    expect(tab.get_by_label("Seed")).to_have_value("1")


def test_trained_models_are_further_systems(page):
    tab, view = open_tab(page, "Recover"), page.locator("#recovered")
    tab.get_by_label("Sentence").fill("Sam keeps the books.")
    choose(tab, "Recovered by", "partial-reverse on grammar")
    expect(view).to_contain_text("At step 20")
    expect(view.locator("dd").first).to_have_text("Sam keeps the books.")
    expect(tab.get_by_label("Impossible language")).to_be_hidden()
    example = tab.locator(".gallery-item").last
    example.click()
    expect(view.locator("dd").first).to_have_text(example.inner_text())
    expect(view).to_contain_text("synthetic sentences")
    expect(view.locator("th")).to_have_text(["", "model", "copy (floor)", "inverse (ceiling)"])
    choose(tab, "Recovered by", "local-shuffle-w3 on grammar")
    expect(view.locator("th")).to_have_text(["", "model", "copy (floor)"])
    tab.get_by_label("range slider for Checkpoint").press("ArrowLeft")
    expect(view).to_contain_text("At step 10")
    open_tab(page, "Score")
    open_tab(page, "Recover")
    expect(view).to_contain_text("At step 10")
    choose(tab, "Recovered by", "partial-reverse on grammar")
    expect(view).to_contain_text("inverse (ceiling)")
    expect(view).to_contain_text("At step 20")
    tab.get_by_label("Sentence").fill("<b>one</b> two")
    tab.get_by_role("radio", name="bag").check()
    expect(view.locator("dd").first).to_have_text("<b>one</b> two")
    expect(view.locator("dd").nth(2).locator(".right, .wrong").first).to_be_visible()
    expect(view.locator("b")).to_have_count(0)
    choose(tab, "Recovered by", "observer")
    expect(view.locator("th")).to_have_text(["", "observer", "copy (floor)"])
    expect(tab.get_by_role("radio", name="bag")).to_be_hidden()


def test_scores_go_when_lines_are_pasted_or_deleted(page):
    tab, view = open_tab(page, "Score"), page.locator("#scored")
    references, predictions = tab.get_by_role("textbox").first, tab.get_by_role("textbox").nth(1)
    score = tab.get_by_role("button", name="Score", exact=True)
    expect(view).to_contain_text("Lines: 3.")
    paste(references, MARKUP)
    expect(view.locator("table")).to_have_count(0)
    for keys in (["Control+a", "Delete"], ["Backspace"], ["Control+a", "Control+x"], ["Control+v"]):
        paste(predictions, MARKUP)
        score.click()
        expect(view.locator("table").last.locator("td")).to_have_text([MARKUP, MARKUP])
        expect(view.get_by_role("row", name="exact match")).to_contain_text("1.000")
        for key in keys:
            predictions.press(key)
        expect(view.locator("table")).to_have_count(0)
    paste(predictions, "one\ntwo")
    score.click()
    expect_refusal(view, "1 in the references and 2 in the predictions")


def test_uploads(page, tmp_path, tiny_model):
    tab, view = open_tab(page, "Score"), page.locator("#scored")
    references, exact = tab.get_by_role("textbox").first, view.get_by_role("row", name="exact match")
    for name, encoding, text, lines in [
        ("lines.txt", "utf-16", "References\r\nZoë left.\r\n", "References\nZoë left."),
        ("excel.csv", "utf-8-sig", '"Well, ""no""."\r\nShe left.\r\n', 'Well, "no".\nShe left.'),
        ("headed.csv", "utf-8-sig", 'References\r\n"Yes, he is."\r\n', "Yes, he is."),
        ("noted.csv", "utf-8", "My set,\n,\nReference,Remarks\nShe left.,checked\n", "She left."),
    ]:
        (tmp_path / name).write_bytes(text.encode(encoding))
        upload(tab, "Upload references", tmp_path / name)
        expect(references).to_have_value(lines)
    (tmp_path / "empty.txt").touch()
    upload(tab, "Upload references", tmp_path / "empty.txt")
    expect_refusal(view, "Your file is empty")
    (tmp_path / "mine.csv").write_text("Predictions,\nleft She.,\n")
    upload(tab, "Upload predictions", tmp_path / "mine.csv")
    expect(tab.get_by_role("textbox").nth(1)).to_have_value("left She.")
    (tmp_path / "both.csv").write_text("References,Predictions\na b,a b\nc d,d c\n")
    upload(tab, "Upload references", tmp_path / "both.csv")
    expect(references).to_have_value("")
    expect(exact).to_contain_text("0.500")
    expect(view).to_contain_text("Give the inputs too")
    (tmp_path / "odd.csv").write_text("a,b\nx y,y x\n")
    upload(tab, "Upload predictions", tmp_path / "odd.csv")
    expect_refusal(view, "which column of your file")
    upload(tab, "Score a whole table", tiny_model / "predictions/test.bag.20.jsonl")
    expect(view).to_contain_text("Lines: 12.")
    paste(references, "x")
    expect(view.locator("table")).to_have_count(0)


def test_redundancy(page):
    tab, view = open_tab(page, "Redundancy"), page.locator("#reordered")
    expect(view.locator("tr")).to_have_count(7)
    expect(view).to_contain_text("it is a toy")
    tab.get_by_label("Sentence").fill("&amp;cats")
    tab.get_by_role("button", name="Measure").click()
    expect(view.locator("td").first).to_have_text("&amp;cats")


def test_results(page):
    open_tab(page, "Results")
    figures = page.locator("#results img")
    expect(figures).to_have_count(3)
    assert figures.first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 300
    expect(page.locator("#results table")).to_contain_text("partial-reverse")
    expect(page.locator("#results li").first).to_be_visible()
    assert page.locator("#results .scroll").evaluate("e => e.scrollWidth <= e.clientWidth")


@pytest.mark.parametrize("name, view_id", [("Recover", "#recovered"), ("Score", "#scored")])
def test_an_answer_is_dropped_if_its_text_was_edited_meanwhile(page, name, view_id):
    held, view = [], page.locator(view_id)
    page.route("**/queue/join*", lambda route: held.append(route), times=1)
    with page.expect_request("**/queue/join*"):
        if name == "Recover":
            page.reload()  # The first screen asks for its example.
        tab = open_tab(page, name)
        box, button = tab.get_by_role("textbox").first, tab.locator("button.primary")
        if name == "Score":
            box.fill("My sister walks.")
            tab.get_by_role("textbox").nth(1).fill("One line.")
            button.click()
    box.fill("The cat sleeps.")
    view.evaluate(
        """view => {
            window.seen = "";
            const observer = new MutationObserver(() => seen += view.textContent);
            observer.observe(view, {childList: true, subtree: true});
        }"""
    )
    expect(view.locator(".pending")).to_have_count(1)
    held[0].continue_()
    expect(view.locator(".pending")).to_have_count(0)
    button.click()
    expect(view).to_contain_text("The cat sleeps.")
    assert "My sister" not in page.evaluate("seen")


def test_a_dark_phone_has_light_text_and_no_sideways_scroll(page):
    tab = open_tab(page, "Perturb")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 375, "height": 740})
    tab.get_by_label("Sentence").fill(
        " and ".join(["the old grandmother sees a small caterpillar there"] * 4)
    )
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
    for name in ("Perturb", "Recover", "Redundancy", "Results"):
        scrolling = open_tab(page, name).locator(".scroll, .picture")
        expect(scrolling.first).to_be_visible()
        assert scrolling.evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)"), name
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    expect(page.get_by_role("tab")).to_have_count(5)
    expect(page.locator("h1")).to_have_css("font-size", "20px")
