"""What a visitor may send, how a refusal reaches them, and seeing that nothing of theirs is kept."""

import json
import logging
import re
import shutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import wraps
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, TypeVar

import gradio as gr
from gradio_client.utils import is_http_url_like
from markupsafe import Markup

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.line_cache import not_stored
from recovery_hf.core.words import visible
from recovery_hf.corpora.rows import Row
from recovery_hf.report import pieces

log = logging.getLogger(__name__)

T = TypeVar("T")
# HTML for the page, and values for API clients.
Answer = tuple[str, dict[str, Any]]
# Wraps a function that runs a model. Its arguments and its result must survive pickling.
OnGpu = Callable[[Callable[..., Any]], Callable[..., Any]]

MAX_CHARACTERS, MAX_WORDS = 500, 60
# For a search of all orders by a language model, which takes seconds.
MAX_SEARCHED_WORDS = 40
MAX_UPLOAD_BYTES = 5_000_000
# Each tab has a queue of its own, but they share the spaCy pipelines and their cache.
PARSING = Lock()
PRIVATE: dict[str, Any] = {"api_visibility": "private"}
_FILES_TAKEN = (
    "The demo takes lines of UTF-8 text, or a CSV or JSON table with a header that names its columns: "
    "reference, prediction, input."
)
_REFUSAL = Markup('<p class="notice" role="alert">{}</p>')
_FLAG = re.compile(r"[ `(]--[a-z][a-z-]+")
_IF_STILL_CURRENT = """(reply, ...texts) => {
    const [html, ...asked] = JSON.parse(reply);
    return asked.every((text, index) => text === texts[index]) ? html : "";
}"""


def checked_sentence(text: Any, most_words: int = MAX_WORDS) -> str:
    if not isinstance(text, str) or not visible(text):
        raise RecoveryError("Type a sentence first.")
    words = Row("the sentence", 1, text).checked(text).split()
    if len(words) > most_words:
        raise RecoveryError(f"The sentence has {len(words):,} words, and the limit is {most_words}.")
    if len(text) > MAX_CHARACTERS:
        raise RecoveryError(f"The sentence has {len(text):,} characters, and the limit is {MAX_CHARACTERS}.")
    return " ".join(words)


def checked_number(name: str, value: Any, allowed: range | None = None) -> int:
    if not isinstance(value, int | float) or value % 1 != 0:
        raise RecoveryError(f"The {name} must be a whole number.")
    if allowed and value not in allowed:
        raise RecoveryError(f"The {name} must be from {allowed[0]} to {allowed[-1]}.")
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


def drawing(function: Callable[..., Any], view: gr.HTML) -> Callable[..., Any]:
    """`answering`, for the page: the reason for a refusal takes the place of the last answer in `view`."""

    def draw(*arguments: Any) -> Any:
        try:
            return answering(function)(*arguments)
        except gr.Error as error:
            return {view: pieces.page(_REFUSAL.format(Markup(error.message)))}

    return draw


def draw_at(
    events: Sequence[Any], answer: Callable[..., Answer], texts: list, options: list, view: gr.HTML
) -> None:
    """Draw `view` at each event. The browser drops an answer if one of `texts` was edited in the meantime."""
    draw, reply = drawing(lambda *given: {view: answer(*given)[0]}, view), gr.Textbox(visible=False)

    def with_texts(*given: Any) -> str:
        return json.dumps([draw(*given)[view], *given[: len(texts)]])

    queue = {"concurrency_id": view.elem_id, "trigger_mode": "always_last"}
    progress = {"show_progress": "minimal", "show_progress_on": view}
    # Gradio's own checks would raise an error at a half-typed number, so `answer` must check all its inputs.
    for event in events:
        asked = event(with_texts, [*texts, *options], reply, preprocess=False, **PRIVATE, **queue, **progress)
        asked.success(None, [reply, *texts], view, js=_IF_STILL_CURRENT, **PRIVATE)


def on_change(events: Sequence[Any], answer: Callable[..., Answer], inputs: list, view: gr.HTML) -> None:
    """Draw `view` at each event, and empty it when the sentence, which is the first input, is edited."""
    sentence, *options = inputs
    draw_at([sentence.submit, *events], answer, [sentence], options, view)
    sentence.change(None, None, view, js="() => ''", **PRIVATE)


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
            raise RecoveryError(f"{message[0].upper()}{message[1:]} {_FILES_TAKEN}") from None
