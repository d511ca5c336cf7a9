import re

import pandas as pd

from recovery_hf.report.page import SENTENCE, Section, Table, write_report
from recovery_hf.report.pictures import arc_diagram
from recovery_hf.report.pieces import marked_words
from recovery_hf.report.wording import relation_in_words


def test_words_are_marked_by_order_and_escaped():
    marked = re.findall(r'class="(\w+)">([^<]*)', marked_words("the < big dog barks", "the big dog barks <"))
    assert [kind for kind, _ in marked] == ["right", "wrong", "right", "right", "right"]
    assert marked[1][1] == "&lt;"


def test_the_alignment_is_a_best_one_and_shows_omissions():
    def marked(kind, *lines):
        return re.findall(rf'class="{kind}"[^>]*>([^<]*)', marked_words(*lines))

    assert marked("wrong", "the cat chased the dog", "the dog chased the cat") == ["cat", "dog"]
    assert marked("missing", "the cat chased the dog", "the dog chased the cat") == []
    assert marked("missing", "the dog barks", "the old dog barks loudly") == ["old", "loudly"]
    for written in ("Sam delivers. plate the", "delivers.Sam the plate", "the plateSam delivers ."):
        assert marked("missing", written, "Sam delivers the plate.") == []
    assert marked("missing", "The plate sam delivers.", "Sam delivers the plate.") == []
    assert marked("missing", "Sam delivers there.", "Sam delivers the plate.") == ["the", "plate"]
    assert marked("right", "I don’t.", "I don’t.") == ["I", "don’t", "."]
    assert marked_words("the dog barks", "the old dog barks").striptags() == "the old dog barks"
    assert "spacing" in marked_words("the  dog", "the dog")


def test_what_costs_no_score_is_not_marked():
    plain = marked_words("Zoë sings well", "Zoë sings well")
    assert marked_words(" Zoe\u0308\u00a0sings we\u00adll ", "\u200eZoë sings well") == plain
    assert "spacing" not in plain and "wrong" not in plain


def test_arcs_are_measured_where_the_words_now_stand():
    words, arcs = list("abcdef"), [(0, 1, "det"), (2, 1, "obj"), (3, 1, "<x>")]
    svg = arc_diagram(words, arcs, ranks=[5, 0, 3, 1, 2, 4])
    # Once across the page, and once down it.
    labels = [("kept", "&lt;x&gt; 1"), ("kept", "obj 3"), ("flipped", "det 5")]
    assert re.findall(r'class="relation (\w+)"[^>]*>([^<]+)', svg) == 2 * labels
    assert re.findall(r'class="word"[^>]*>(\w)', svg) == 2 * list("bdecfa")


def test_text_stays_text_in_the_page_the_csv_and_the_latex(tmp_path):
    frame = pd.DataFrame({"line": ["=SUM(A1)", "<i>50% & a_b"], "value": [-0.5, None]})
    write_report(tmp_path, "T", [], {"S": lambda: Section("<u>", [Table("t", "c", frame)])})
    page = (tmp_path / "report.html").read_text()
    assert "<i>" not in page and "<u>" not in page
    assert (tmp_path / "tables/t.csv").read_text() == "line,value\n'=SUM(A1),-0.5\n<i>50% & a_b,\n"
    assert r"50\% \& a\_b & –" in (tmp_path / "tables/t.tex").read_text()


def test_each_part_defines_its_terms_on_first_use_and_one_glossary_has_them_all(tmp_path):
    terms = {"arc": 'A "link" to a head.', "head": "A word.", "seed": "A number.", "bag": "Never used."}
    table = Table("arc", "c", pd.DataFrame({"Seeds, baggage": ["a user's bag"]}))
    line = SENTENCE.format("", "a bag", "")
    sections = {"A": lambda: Section("Arcs, and an arc", [table, line]), "B": lambda: Section("No term")}
    write_report(tmp_path, "T", [], sections, lambda: Section("One arc"), terms)
    page = (tmp_path / "report.html").read_text()
    marked = [re.findall(r'data-definition="[^"]*">(\w+)', part) for part in page.split("<section")[1:]]
    assert marked == [["arc"], ["Arcs", "Seeds"], [], []]
    assert re.findall("<dt>(.*?):", page) == ["arc", "head", "seed"]


def test_relations_are_named_in_words():
    assert list(map(relation_in_words, ["dobj", "nmod:poss", "xyz"])) == [
        "object",
        "noun modifier (poss)",
        "xyz",
    ]


def test_tables_of_an_earlier_report_do_not_linger(tmp_path):
    for name in ("old", "new"):
        write_report(
            tmp_path,
            "T",
            [],
            {"S": lambda name=name: Section("", [Table(name, "", pd.DataFrame({"a": [1]}))])},
        )
    assert sorted(path.name for path in (tmp_path / "tables").iterdir()) == ["new.csv", "new.tex"]
