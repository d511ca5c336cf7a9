"""Run `recovery-hf damage` on each treebank of a folder, and draw the results as the manual's figure."""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from tabulate import tabulate

from recovery_hf.report.plots import COLOURS, STYLE

# Each language's legend, marker, colour, and shift within a row, which keeps close points apart.
LOOKS = {
    "original": ("the real order", "o", "black", 0),
    "minimal-projective": ("minimal-projective: whole phrases, shortest arcs", "<", COLOURS[2], -0.25),
    "local-shuffle-w3": ("local-shuffle-w3: words shuffled in threes", "s", COLOURS[5], -0.25),
    "random-projective": ("random-projective: whole phrases in any order", "D", COLOURS[4], 0),
    "head-final": ("head-final: each head after its dependents", ">", COLOURS[0], 0.25),
    "nondeterministic-shuffle": ("nondeterministic-shuffle: words in any order", "x", COLOURS[1], 0.25),
}
PANELS = {
    "exact_input_adl": ("How long do the arcs become?", "mean distance from a word to its head, in words"),
    "exact_direction_kept": (
        "How many point the same way?",
        "share of words that stay on their side of their head",
    ),
}
NAMES = {
    "ar": "Arabic",
    "cs": "Czech",
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fi": "Finnish",
    "fr": "French",
    "hi": "Hindi",
    "id": "Indonesian",
    "ja": "Japanese",
    "ko": "Korean",
    "ru": "Russian",
    "tr": "Turkish",
    "zh": "Chinese",
}
# A treebank's scores, by language and then by metric.
Scores = dict[str, dict[str, dict]]


def measure(treebank: Path) -> tuple[Scores, list[float]]:
    """The scores; and the lines, wall seconds and CPU seconds of the whole command."""
    command = ["damage", ",".join(list(LOOKS)[1:]), str(treebank), "--unit", "word", "--json"]
    wall, cpu = time.monotonic(), _cpu_seconds()
    done = subprocess.run([sys.executable, "-m", "recovery_hf", *command], stdout=subprocess.PIPE, check=True)
    rows = json.loads(done.stdout)
    facts = [min(row["n"] for row in rows), time.monotonic() - wall, _cpu_seconds() - cpu]
    return {row["language"]: row["scores"] for row in rows}, facts


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def draw(treebanks: dict[str, Scores], out: Path) -> None:
    names = sorted(treebanks, key=lambda name: treebanks[name]["original"]["adl"]["value"])
    figure = Figure(figsize=(9.6, 2.2 + 0.36 * len(names)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for panel, (metric, (title, label)) in zip(panels, PANELS.items(), strict=True):
        for language, (legend, marker, colour, shift) in LOOKS.items():
            values = [treebanks[name][language][metric]["value"] for name in names]
            rows = [row + shift for row in range(len(names))]
            panel.plot(values, rows, marker, label=legend, color=colour, markersize=6)
        for row in range(0, len(names), 2):
            panel.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
        panel.grid(visible=False, axis="y")
        panel.set_yticks(range(len(names)), names)
        panel.set_title(title, fontsize=11)
        panel.set(xlabel=label, xlim=(0, None), ylim=(len(names) - 0.5, -0.5))
    figure.suptitle(
        f"What five rules of word order do to {len(names)} natural languages\n"
        "An arc joins a word to its head, the word that it depends on, in a treebank's gold tree."
    )
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.savefig(out, dpi=130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="CoNLL-U files, named as in Universal Dependencies.")
    parser.add_argument(
        "--out", type=Path, default=Path(__file__).parents[1] / "docs/images/treebank-damage.png"
    )
    arguments = parser.parse_args()
    treebanks, table = {}, []
    for file in sorted(arguments.folder.glob("*.conllu*")):
        name = NAMES.get(file.name.partition("_")[0], file.name)
        treebanks[name], facts = measure(file)
        table.append([name, *(treebanks[name][rule]["exact_input_adl"]["value"] for rule in LOOKS), *facts])
    if not treebanks:
        parser.error(f"{arguments.folder} has no CoNLL-U file")
    print(tabulate(table, ["ADL", *LOOKS, "lines", "wall s", "CPU s"], "github", floatfmt=".3f"))
    with matplotlib.rc_context(STYLE | {"font.size": 10}):
        draw(treebanks, arguments.out)


if __name__ == "__main__":
    main()
