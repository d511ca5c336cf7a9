"""Tables as text and as LaTeX. Users' text stays text in both."""

import re
import unicodedata
from typing import Any

import pandas as pd

# What pandas leaves unescaped and LaTeX has a command for.
_SYMBOLS = {
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}",
    "±": r"$\pm$", "−": "$-$", "×": r"$\times$", "≤": r"$\leq$", "≥": r"$\geq$", "ρ": r"$\rho$",
}  # fmt: skip
# It reads these as they are, and builds a Latin letter with one of the accents below.
_KNOWN = "–—‘’“”…ßæœøłıÆŒØŁ"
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


def number(value: Any) -> str:
    """A cell's text. Large numbers get fewer decimals, and a missing one is a dash."""
    if pd.isna(value):
        return "–"
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) > 1 else f"{value:z.3f}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    if pd.isna(low) or low == float("-inf"):
        return number(value)
    return f"{number(value)} [{number(low)}, {number(high)}]"


def interval_columns(name: str, *values: Any) -> dict[str, Any]:
    """A value and its interval as the columns `NAME`, `NAME_ci_low` and `NAME_ci_high`."""
    return dict(zip((name, f"{name}_ci_low", f"{name}_ci_high"), values, strict=True))


def with_intervals(frame: pd.DataFrame) -> pd.DataFrame:
    """Each such three columns as one of text."""
    for name in frame.columns:
        ends = [f"{name}_ci_low", f"{name}_ci_high"]
        if ends[0] in frame:
            text = [with_interval(*row) for row in frame[[name, *ends]].to_numpy()]
            frame = frame.drop(columns=ends)
            frame[name] = text
    return frame


def as_text(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype(object).map(number)


def as_latex(text: pd.DataFrame) -> str:
    """It compiles with pdfLaTeX and no package but booktabs, whatever the script."""
    text = text.map(_one_line).rename(columns=_one_line)
    wide = text.map(lambda cell: len(cell.encode()) > _WRAP_FROM).any()
    layout = "".join("p{8cm}" if is_wide else "l" for is_wide in wide)
    table = text.to_latex(index=False, escape=True, column_format=layout)
    # The command that ends the row above would take these for its own.
    table = re.sub(r"^(?=[\[*])", "{}", table, flags=re.MULTILINE)
    table = re.sub(r'[<>|"]|[^ -~\n]', lambda found: _character(found[0]), table)
    return _CODE_POINT + table if r"\codepoint{" in table else table


def _one_line(cell: object) -> str:
    return unicodedata.normalize("NFC", " ".join(str(cell).split()))


def _character(character: str) -> str:
    if character in _SYMBOLS or character in _KNOWN:
        return _SYMBOLS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{letter}}}"
    return rf"\codepoint{{{ord(character):04X}}}"
