"""Our `evaluate` modules, in `metrics/`: loading them, copying them, and installing them."""

import copyreg
import re
import shutil
import sys
import tempfile
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock

from recovery_hf import core
from recovery_hf.core.errors import check_kind, unknown
from recovery_hf.core.line_measure import LineMeasure
from recovery_hf.core.string_metrics import EditSimilarity, WordMatch

# `evaluate` imports torch, which listing and staging the modules do not need.
if TYPE_CHECKING:
    from evaluate import Metric

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the modules inside the package; a checkout has them beside it.
METRICS = _PACKAGE / "metrics" if (_PACKAGE / "metrics").is_dir() else _PACKAGE.parent / "metrics"
_STRING_METRICS = {WordMatch.name: WordMatch, EditSimilarity.name: EditSimilarity}


def metric_names() -> list[str]:
    return sorted(folder.name for folder in METRICS.iterdir() if (folder / f"{folder.name}.py").is_file())


def load_metric(name: str, **options: Any) -> "Metric":
    """One of our modules, with no install step and no network. `options` are those of `evaluate.load`."""
    check_kind("name", name, str)
    return _metric_class(name)(**{"keep_in_memory": options.get("num_process", 1) == 1} | options)


def line_measure(name: str) -> LineMeasure:
    """What measures each line for a module. String metrics are spared the import of `evaluate`."""
    return _STRING_METRICS[name]() if name in _STRING_METRICS else load_metric(name)


def stage_metric(name: str, folder: Path) -> Path:
    """Copy a module's script, helpers, card and requirements into `folder`. Gives the script's path."""
    script = _script(name)
    helpers = [
        _PACKAGE / "core" / f"{helper}.py"
        for helper in re.findall(r"^from \.(\w+) import", script.read_text(encoding="utf-8"), re.MULTILINE)
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for file in (script, script.with_name("README.md"), script.with_name("requirements.txt"), *helpers):
        shutil.copyfile(file, folder / file.name)
    return folder / script.name


def install_metrics() -> Path:
    """Put every module where `evaluate.load` looks once the Hub has no such name. Gives that folder."""
    from evaluate import loading

    root = Path(loading.init_dynamic_modules()) / "metrics"
    root.mkdir(exist_ok=True)
    (root / "__init__.py").touch()
    for name in metric_names():
        slot = root / f"evaluate-metric--{name}"
        slot.mkdir(exist_ok=True)
        (slot / "__init__.py").touch()
        with FileLock(f"{slot}.lock"), tempfile.TemporaryDirectory(dir=root) as scratch:
            staged = stage_metric(name, Path(scratch) / name).parent
            (staged / "__init__.py").touch()
            # `evaluate` takes the newest folder with a 64-character name.
            current = slot / loading.files_to_hash(sorted(map(str, staged.glob("*.py"))))
            if current.exists():
                current.rename(Path(scratch) / "replaced")
            staged.rename(current)
            for old in slot.iterdir():
                if old.is_dir() and old != current:
                    shutil.rmtree(old)
    return root


def _script(name: str) -> Path:
    if name not in metric_names():
        raise unknown("metric module", name, metric_names())
    return METRICS / name / f"{name}.py"


@cache
def _metric_class(name: str) -> type["Metric"]:
    # Imported as a sibling of the helpers' one source, not of copies: so all modules share one loaded
    # parser, and raise the package's own RecoveryError.
    spec = spec_from_file_location(f"{core.__name__}.{name}", _script(name))
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    from evaluate.loading import import_main_class

    metric_class = import_main_class(spec.name)
    # Another process cannot import the class by its name, so a pickled metric says how to load it.
    copyreg.pickle(metric_class, lambda metric: (_blank_metric, (name,), vars(metric)))
    return metric_class


def _blank_metric(name: str) -> "Metric":
    return object.__new__(_metric_class(name))
