"""What a visitor may send, how a refusal reaches them, and seeing that nothing of theirs is kept."""

import logging
import re
import shutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, wraps
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, TypeVar

import gradio as gr
from gradio_client.utils import is_http_url_like

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.line_cache import not_stored
from recovery_hf.core.words import visible
from recovery_hf.corpora.rows import Row

log = logging.getLogger(__name__)

T = TypeVar("T")
# HTML for the page, and values for API clients.
Answer = tuple[str, dict[str, Any]]
# Wraps a function that runs a model. Its arguments and its result must survive pickling.
OnGpu = Callable[[Callable[..., Any]], Callable[..., Any]]

MAX_CHARACTERS, MAX_WORDS = 300, 60
MAX_SEED = 999_999
MAX_UPLOAD_BYTES = 5_000_000
# Each tab has a queue of its own, but they share the spaCy pipelines and their cache.
PARSING = Lock()
_OTHER_FILES = "The demo takes UTF-8 text, CSV and JSON; `recovery-hf score` has options for other files."
_FLAG = re.compile(r"[ `(]--[a-z][a-z-]+")


class _Unfinished(RecoveryError):
    """An input that is empty or out of range, as it is while someone types."""


def checked_sentence(text: Any) -> str:
    if not isinstance(text, str) or not visible(text):
        raise _Unfinished("Type a sentence first.")
    if len(text) > MAX_CHARACTERS:
        raise RecoveryError(f"The sentence has {len(text):,} characters, and the limit is {MAX_CHARACTERS}.")
    words = Row("the sentence", 1, text).checked(text).split()
    if len(words) > MAX_WORDS:
        raise RecoveryError(f"The sentence has {len(words)} words, and the limit is {MAX_WORDS}.")
    return " ".join(words)


def checked_number(name: str, value: Any, least: int = 0, most: int = MAX_SEED) -> int:
    if not isinstance(value, int | float) or not least <= value <= most or value != int(value):
        raise _Unfinished(f"The {name} must be a whole number from {least} to {most:,}.")
    return int(value)


def answering(function: Callable[..., T]) -> Callable[..., T]:
    """Every handler goes through this: it keeps the visitor's text out of the caches and the log."""

    @wraps(function)
    def answer(*arguments: Any) -> T:
        try:
            with not_stored():
                return function(*arguments)
        except RecoveryError as error:
            message = _without_flags(str(error))
        except gr.Error:
            raise  # ZeroGPU's own, such as a quota that is used up.
        except Exception as error:
            # Its message may quote the visitor, so only its place is logged.
            log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
            message = "The demo failed on this input."
        # Gradio renders the message as HTML.
        raise gr.Error(escape(message, quote=False), print_exception=False)

    return answer


def _without_flags(message: str) -> str:
    """The cause stays. A remedy that names a flag is of no use to a visitor."""
    cause, *remedies = re.split(r"(?<=\.) ", message)
    return " ".join([cause, *(remedy for remedy in remedies if not _FLAG.search(f" {remedy}"))])


def on_change(
    asked: Sequence[Any], typed: Sequence[Any], answer: Callable[..., Answer], inputs: list, view: gr.HTML
) -> None:
    """Draw `view` at each event. At those that are `typed`, an unfinished input changes nothing."""

    def draw(may_be_unfinished: bool, *arguments: Any) -> Any:
        try:
            return answer(*arguments)[0]
        except _Unfinished:
            if not may_be_unfinished:
                raise
            return gr.skip()

    shared = {"concurrency_id": view.elem_id, "trigger_mode": "always_last", "show_progress": "minimal"}
    for event in (*asked, *typed):
        handler = answering(partial(draw, event in typed))
        # Gradio's own checks would refuse a half-typed number, so `answer` must check all its inputs.
        event(handler, inputs, view, preprocess=False, api_visibility="private", **shared)


def endpoint(function: Callable[..., Answer], inputs: list, view: gr.HTML) -> None:
    """For API clients alone, under the function's name and in the queue of `view`."""
    outputs = [gr.HTML(visible=False), gr.JSON(visible=False)]
    gr.Button(visible=False).click(answering(function), inputs, outputs, concurrency_id=view.elem_id)


def upload_button(label: str) -> gr.UploadButton:
    """Gives the path of an upload. Gradio would also download any URL that a client gave in place of one."""
    button = gr.UploadButton(label, size="sm")
    take = button.async_move_resource_to_block_cache

    async def take_upload(path: Any) -> Any:
        if is_http_url_like(path):
            raise gr.Error("Upload the file itself. The demo fetches no URL.", print_exception=False)
        return await take(path)

    button.async_move_resource_to_block_cache = take_upload
    # Gradio's own way leaves an empty file behind for each upload.
    button.preprocess = lambda payload: getattr(payload, "path", None)
    return button


@contextmanager
def uploaded(path: str | None) -> Iterator[Path]:
    """The upload, which is deleted once it has been read. Of its name, only the extensions are trusted."""
    if not path or not Path(path).is_file():
        raise RecoveryError("Upload a file first.")
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "upload" + "".join(re.findall(r"\.[A-Za-z]+", Path(path).name)[-2:]))
        shutil.move(path, file)
        with suppress(OSError):
            Path(path).parent.rmdir()  # It is named for a digest of the content.
        try:
            yield file
        except RecoveryError as error:
            message = str(error).replace(str(file), "your file")
            raise RecoveryError(f"{message[0].upper()}{message[1:]} {_OTHER_FILES}") from None
