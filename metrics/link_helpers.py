"""Give each module the helpers that it needs from recovery_hf/core: `python metrics/link_helpers.py`.

`evaluate` copies only the helpers that a script names, so each script must also import from the helpers of
its helpers. This writes those imports, and puts a link to each helper beside the script.
"""

import ast
import re
import subprocess
import sys
from pathlib import Path

METRICS = Path(__file__).resolve().parent
CORE = METRICS.parent / "recovery_hf" / "core"
_IMPORT = re.compile(r"^from \.(\w+) import (\([^)]*\)|.*)\n", re.MULTILINE)


def needed_helpers(script: str) -> tuple[set[str], set[str]]:
    """The helpers that the script itself uses, and those that it needs in all."""
    used = {node.id for node in ast.walk(ast.parse(script)) if isinstance(node, ast.Name)}
    direct = {helper for helper, names in _IMPORT.findall(script) if used & set(re.findall(r"\w+", names))}
    needed = list(direct)
    for helper in needed:
        imported = re.findall(r"^ *from \.(\w+) import", _source(helper), re.MULTILINE)
        needed += set(imported) - set(needed)
    return direct, set(needed)


def link(folder: Path) -> None:
    path = folder / f"{folder.name}.py"
    script = path.read_text(encoding="utf-8")
    direct, needed = needed_helpers(script)
    kept = [found[0] for found in _IMPORT.finditer(script) if found[1] in direct]
    added = [f"from .{helper} import {_first_name(helper)}\n" for helper in needed - direct]
    start = script.index("\nfrom .") + 1
    path.write_text(
        script[:start] + "".join(kept + added) + _IMPORT.sub("", script[start:]), encoding="utf-8"
    )
    for old in filter(Path.is_symlink, folder.iterdir()):
        old.unlink()
    for helper in needed:
        (folder / f"{helper}.py").symlink_to(f"../../recovery_hf/core/{helper}.py")


def _source(helper: str) -> str:
    return (CORE / f"{helper}.py").read_text(encoding="utf-8")


def _first_name(helper: str) -> str:
    return re.findall(r"^(?:def|class) ([A-Za-z]\w*)", _source(helper), re.MULTILINE)[0]


if __name__ == "__main__":
    for module in METRICS.iterdir():
        if (module / f"{module.name}.py").is_file():
            link(module)
    subprocess.run([sys.executable, "-m", "ruff", "check", "-q", "--select=I", "--fix", METRICS], check=True)
