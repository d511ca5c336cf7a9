"""Running the files that define a user's languages. Only the user names these, never a dataset or a model."""

import os
import sys
import traceback
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from recovery_hf.core.errors import RecoveryError, first_line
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
