"""Running the files that define a user's languages. Only the user names these, never a dataset or a model."""

import os
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from numpy.random import Generator

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.languages.base import MARKER, Language, Line, Perturbed, reading
from recovery_hf.runs.config import PLUGINS
from recovery_hf.runs.storage import fingerprint


def load_plugins() -> None:
    """Run each file in the environment variable, once a process."""
    for entry in filter(None, os.environ.get(PLUGINS, "").split(os.pathsep)):
        path = Path(entry).expanduser().resolve()
        # Named after its path, so that a worker process finds a pickled language under the same name.
        name = f"recovery_hf_plugin_{fingerprint(str(path))}"
        if name in sys.modules:
            continue
        spec = spec_from_file_location(name, path) if path.is_file() else None
        if spec is None or spec.loader is None:
            raise RecoveryError(f"There is no plugin at {entry}. Give the path of a .py file.")
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except Exception as error:
            del sys.modules[name]
            raise RecoveryError(f"The plugin {entry} failed: {describe_failure(error)}") from error


def describe_failure(error: Exception) -> str:
    """An error in a user's code, with the last line of theirs that ran."""
    package = str(Path(__file__).parents[1])
    frames = traceback.extract_tb(error.__traceback__)
    own = [f for f in frames if not f.filename.startswith((package, "<")) and "-packages" not in f.filename]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    kind = "" if isinstance(error, RecoveryError) else f"{type(error).__name__}: "
    return f"{kind}{first_line(error).rstrip('.')}{where}."


def checked_perturb(language: Language, line: Line, rng: Generator) -> Perturbed:
    where = f"The language {language.name}, on the {len(line.ids)} tokens of {line.text[:60]!r},"
    try:
        made = language.perturb(line, rng)
        made = Perturbed(list(map(int, made.ids)), list(map(int, made.order)), made.incomplete_hop)
        fault = _fault(language, line, made)
    except Exception as error:
        raise RecoveryError(f"{where} failed: {describe_failure(error)}") from error
    if fault:
        raise RecoveryError(f"{where} {fault}.")
    return made


def _fault(language: Language, line: Line, made: Perturbed) -> str | None:
    if len(made.ids) != len(made.order):
        return f"gave {len(made.ids)} ids but an order of {len(made.order)}"
    sources = [index for index in made.order if index != MARKER]
    if language.permutes_ids and sorted(sources) != list(range(len(line.ids))):
        return f"gave an order that is not a permutation: {made.order[:30]}. Use each index once"
    for token, index in zip(made.ids, made.order, strict=True):
        if index == MARKER:
            if not 0 <= token - line.tokenizer.first_marker < len(language.markers):
                return "placed a marker (-1 in the order) that is not among its `markers`"
        elif not (0 <= index < len(line.ids) and 0 <= token < line.tokenizer.first_marker):
            return f"gave the id {token} at source index {index}, and one of them is out of range"
        elif language.permutes_ids and token != line.ids[index]:
            return "gave ids that differ from what its order says. If it rewrites, set permutes_ids = False"
    if language.invertible and list(reading(language, line.tokenizer).invert(made.ids)) != list(line.ids):
        return "is declared invertible, but `invert` does not give the line back"
    return None
