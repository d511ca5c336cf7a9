"""What a visitor may send, and how a refusal reaches them."""

from collections.abc import Callable, Sequence
from functools import wraps
from html import escape
from threading import Lock
from typing import Any, TypeVar

import gradio as gr
from gradio_client.utils import is_http_url_like

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.rows import Row

T = TypeVar("T")
# Wraps a function that runs a model. Its arguments and its result must survive pickling.
OnGpu = Callable[[Callable[..., Any]], Callable[..., Any]]

MAX_CHARACTERS, MAX_TOKENS = 300, 60
MAX_SEED = 999_999
MAX_UPLOAD_BYTES = 5_000_000
# Each tab has a queue of its own, but they share one spaCy pipeline and its cache.
PARSING = Lock()


class _Unfinished(RecoveryError):
    """A number that is empty or out of range, as it is while someone types."""


def checked_sentence(text: Any) -> str:
    if not isinstance(text, str) or not text.strip():
        raise RecoveryError("Type a sentence first.")
    if len(text) > MAX_CHARACTERS:
        raise RecoveryError(f"The sentence has {len(text):,} characters, and the limit is {MAX_CHARACTERS}.")
    sentence = " ".join(Row("the sentence", 1, text).checked(text).split())
    if (tokens := len(GPT2.encode(sentence))) > MAX_TOKENS:
        raise RecoveryError(f"The sentence has {tokens} tokens, and the limit is {MAX_TOKENS}.")
    return sentence


def checked_number(name: str, value: Any, least: int = 0, most: int = MAX_SEED) -> int:
    if not isinstance(value, int | float) or not least <= value <= most or value != int(value):
        raise _Unfinished(f"The {name} must be a whole number from {least} to {most:,}.")
    return int(value)


def answering(function: Callable[..., T]) -> Callable[..., T]:
    """Show a `RecoveryError` to the visitor. Gradio renders such a message as HTML."""

    @wraps(function)
    def answer(*arguments: Any) -> T:
        try:
            return function(*arguments)
        except RecoveryError as error:
            raise gr.Error(escape(str(error), quote=False), title="Sorry", print_exception=False) from None

    return answer


def on_change(
    asked: Sequence[Any],
    typed: Sequence[Any],
    draw: Callable[..., str],
    inputs: list,
    view: gr.HTML,
    queue: str,
) -> None:
    """Draw `view` at each event. At those that are `typed`, an unfinished number changes nothing."""

    def patiently(*arguments: Any) -> Any:
        try:
            return draw(*arguments)
        except _Unfinished:
            return gr.skip()

    shared = {"concurrency_id": queue, "trigger_mode": "always_last", "show_progress": "minimal"}
    for events, handler in ((asked, draw), (typed, patiently)):
        # Gradio's own checks would refuse a half-typed number, so `draw` must check all its inputs.
        work = answering(handler), inputs, view
        for event in events:
            event(*work, preprocess=False, api_visibility="private", **shared)


def endpoint(function: Callable[..., tuple[str, dict[str, Any]]], inputs: list, queue: str) -> None:
    """For API clients alone, under the function's name. The defaults are the values of `inputs`."""
    outputs = [gr.HTML(visible=False), gr.JSON(visible=False)]
    gr.Button(visible=False).click(answering(function), inputs, outputs, concurrency_id=queue)


def upload_button(label: str) -> gr.UploadButton:
    """Takes uploads alone. Gradio would also download any URL that a client gave in place of one."""
    button = gr.UploadButton(label, type="binary", size="sm")
    take = button.async_move_resource_to_block_cache

    async def take_upload(path: Any) -> Any:
        if is_http_url_like(path):
            raise gr.Error("Upload the file itself. The demo fetches no URL.", print_exception=False)
        return await take(path)

    button.async_move_resource_to_block_cache = take_upload
    return button
