"""A table of text as LaTeX. It is plain ASCII, and compiles with pdfLaTeX and no package but booktabs."""

import unicodedata
from collections.abc import Iterable

import pandas as pd

_COMMANDS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"},
    **{"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "≤": r"$\leq$", "≥": r"$\geq$", "ρ": r"$\rho$"},
    **{"–": "--", "—": "---", "‘": "`", "’": "'", "“": "``", "”": "''", "…": r"\ldots{}"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "œ": r"\oe{}", "ø": r"\o{}", "ł": r"\l{}", "ı": r"\i{}"},
    **{"Æ": r"\AE{}", "Œ": r"\OE{}", "Ø": r"\O{}", "Ł": r"\L{}"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)
# pdfLaTeX's own fonts have no other script, so it shows the character's number.
_CODE_POINT = (
    "% XeLaTeX and LuaLaTeX print these characters, given a font that has them.\n"
    r"\providecommand{\codepoint}[1]{\ifdefined\Umathchar\char\string"
    '"'
    r"#1\relax\else[U+#1]\allowbreak\fi}"
    "\n"
)
_WRAP_FROM = 100


def as_latex(text: pd.DataFrame) -> str:
    header, *rows = ([_escaped(str(cell)) for cell in row] for row in [text.columns, *text.to_numpy()])
    widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    layout = "".join("p{8cm}" if width > _WRAP_FROM else "l" for width in widths)
    lines = [r"\toprule", _row(header), r"\midrule", *map(_row, rows), r"\bottomrule"]
    table = "\n".join([rf"\begin{{tabular}}{{{layout}}}", *lines, r"\end{tabular}", ""])
    return _CODE_POINT + table if r"\codepoint{" in table else table


def _row(cells: Iterable[str]) -> str:
    row = " & ".join(cells)
    # The command that ends the row above would take these for its own.
    return "{}" * row.startswith(("[", "*")) + row + r" \\"


def _escaped(cell: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", " ".join(cell.split()))))


def _character(character: str) -> str:
    if character in _COMMANDS:
        return _COMMANDS[character]
    if character.isascii() and character.isprintable():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{letter}}}"
    return rf"\codepoint{{{ord(character):04X}}}"
