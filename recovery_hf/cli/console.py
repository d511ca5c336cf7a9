"""What a command shows: our notices, none of the libraries' noise, and one line for a user's mistake."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Callable

from recovery_hf.core.errors import RecoveryError
from recovery_hf.runs.faults import disk_is_full, unwritable_cache
from recovery_hf.runs.workers import show_notices

# Read by the libraries at import. A value that the user has set wins.
_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "DATASETS_VERBOSITY": "error",
    "EVALUATE_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}


def guarded(command: Callable[[], int | None]) -> int:
    """Run a command and give its exit status."""
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    # The libraries hold millions of objects. Searching them for cycles takes seconds at import and at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character gets its escape, as standard error does.
        sys.stdout.reconfigure(errors="backslashreplace")
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    show_notices(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        return command() or 0
    except RecoveryError as error:
        return _fail(unwritable_cache(error) or str(error))
    except KeyboardInterrupt:
        return _fail("Interrupted. Run the same command to go on.", 130)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough; keep Python from flushing into the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if disk_is_full(error):
            return _fail("The disk is full. Free some space and run the same command to go on.")
        remedy = unwritable_cache(error)
        if remedy:
            return _fail(remedy)
        if not isinstance(error, OSError) or error.filename is None:
            raise
        return _fail(f"{error.filename}: {error.strerror}.")


def _fail(message: str, status: int = 2) -> int:
    print(f"recovery-hf: {message}", file=sys.stderr)
    return status
