"""Pairs and predictions draw themselves."""

from dataclasses import replace

from markupsafe import Markup

from recovery_hf import get_language, perturb_lines, reference

LANGUAGE = get_language("full-reverse")


def test_a_pair_draws_its_arcs_before_and_after():
    [pair] = perturb_lines(LANGUAGE, ["Sam keeps the dirty books."])
    html = pair._repr_html_()
    before, after = html.split("The same arcs after")
    assert "0 of 5" in before and "nsubj 1" in before and 'class="arc flipped"' not in before
    # Each picture is there twice: across a wide page, and down a narrow one.
    assert after.count('class="arc flipped"') == 2 * 5


def test_a_prediction_marks_its_words_and_text_stays_text():
    [found] = reference("inverse", LANGUAGE, perturb_lines(LANGUAGE, ["Sam <img> keeps old books"]))
    html = replace(found, prediction="Sam <img> keeps books", cut=True)._repr_html_()
    assert "<img>" not in html and "Sam <img> keeps old books" in Markup(html).striptags()
    assert 'title="left out">old<' in html and "parsed anew" in html and "length limit" in html


def test_a_pair_with_no_order_draws_the_original_alone():
    [pair] = perturb_lines(LANGUAGE, ["Sam keeps the dirty books."])
    html = replace(pair, order=None)._repr_html_()
    assert "nsubj 1" in html and "The same arcs after" not in html


def test_text_with_no_parser_gets_no_english_arcs():
    [pair] = perturb_lines(LANGUAGE, ["Старото куче спи в градината."], lang="bg")
    for html in (pair._repr_html_(), replace(pair, order=None)._repr_html_()):
        assert "<svg" not in html and "\ufffd" not in html and "no parser for" in html
