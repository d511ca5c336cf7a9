"""Under each answer, the meaning of the words that it uses."""

from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup
from spacy.glossary import GLOSSARY

from recovery_hf.experiments import recovery, redundancy
from recovery_hf.report.glossary import Glossary, known_terms

RECOVERY_TERMS = known_terms(Path(recovery.__file__).with_name("glossary.yaml"))
REDUNDANCY_TERMS = known_terms(Path(redundancy.__file__).with_name("glossary.yaml"))
_TERM = Markup("<p><strong>{}:</strong> {}</p>")


def explained(text: str, known: dict[str, str] = RECOVERY_TERMS, relations: Iterable[str] = ()) -> Markup:
    """The terms in `text`, and the parser's names of `relations`, such as nsubj."""
    terms = Glossary(known).new_in(text)
    if spelled := [f"{name} is {GLOSSARY[name]}" for name in sorted(set(relations)) if name in GLOSSARY]:
        terms["in these pictures"] = "; ".join(spelled) + "."
    entries = Markup().join(_TERM.format(*entry) for entry in terms.items())
    return Markup('<details class="terms" open><summary>Words used here</summary>{}</details>').format(
        entries
    )
