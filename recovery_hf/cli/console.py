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

# Read by the libraries at import. A value that the user has set wins.
_QUIET = {
    "TRANSFORMERS_VERBOSITY": "error",
    "DATASETS_VERBOSITY": "error",
    "EVALUATE_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
}


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), file=sys.stderr)


class _Once(logging.Filter):
    """Drops the repeats of a notice that is marked `once`, such as a dataset's caveat in each of its runs."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not getattr(record, "once", False):
            return True
        is_new = record.getMessage() not in self._said
        self._said.add(record.getMessage())
        return is_new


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
    notices = logging.getLogger("recovery_hf")
    notices.handlers = [_Notices()]
    notices.handlers[0].addFilter(_Once())
    notices.propagate = False
    notices.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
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
        if remedy := unwritable_cache(error):
            return _fail(remedy)
        if not isinstance(error, OSError) or error.filename is None:
            raise
        return _fail(f"{error.filename}: {error.strerror}.")


def _fail(message: str, status: int = 2) -> int:
    print(f"recovery-hf: {message}", file=sys.stderr)
    return status
