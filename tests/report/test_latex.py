import shutil
import subprocess

import pandas as pd
import pytest

from recovery_hf.report.tables import as_latex

CELLS = [
    "[a] b",
    "*MOT: hi",
    "≤5 ± ρ",
    "Živá čaj łąka",
    "книги",
    "«Größe» – “œuvre”… ı Ø đ þ",
    "书 🅁",
    r"\end{tabular} $ ~^ <|> #",
    'a\n\n"b"\0',
]


def test_other_scripts_are_kept_as_code_points():
    latex = as_latex(pd.DataFrame({"line": CELLS}))
    assert r"\textbackslash end\{tabular\} \$" in latex and "\n{}[a] b" in latex
    assert r"$\leq$5" in latex and r"\v{Z}iv\'{a}" in latex and r"\codepoint{4E66}" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_users_text_and_a_studys_tables_compile(tiny_study, tmp_path):
    tables = [as_latex(pd.DataFrame({"[сорт]": [*CELLS, "слово " * 300]}))]
    tables += [file.read_text("utf-8") for file in tiny_study.glob("tables/*.tex")]
    body = "\n\n".join(tables)
    (tmp_path / "all.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{booktabs}}\\begin{{document}}\n{body}\n\\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and len(tables) > 10, done.stdout[-1000:]
