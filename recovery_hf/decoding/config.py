"""How predictions are made."""

from dataclasses import dataclass

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.lang import ENGLISH_MODELS, ORDERING_MODEL
from recovery_hf.core.tokens import GPT2
from recovery_hf.runs.config import check_ranges, option

# The recovery paper's limit: at most this many tokens more than the input.
EXTRA_TOKENS = 5
PAPER = "paper"
_WINDOW_BEAMS, _LINE_BEAMS, _MOST_BEAMS = 8, 32, 100_000
_PROMPTS = {
    "default": "Put the words back in their original order.\nScrambled: {input}\nOriginal:",
    PAPER: "Fix this text: {input}\nCorrected:",
}


@dataclass(frozen=True, kw_only=True)
class Search:
    """The search settings of `free` and `bag`. The default is greedy."""

    beams: int = option(1, "Beam width; 1 is greedy.", least=1, most=1024)
    temperature: float = option(
        0.0, "The `free` decoder's sampling temperature; 0 is none. The paper used 0.3.", least=0, most=1000
    )
    seed: int = option(0, "Seeds sampling and training. It never changes the data.", least=0, below=2**32)
    decode_batch_size: int = option(
        0, "Most lines decoded at once; 0 fits them to the device. It changes no result.", least=0, most=10**6
    )

    def __post_init__(self) -> None:
        check_ranges(self)
        if self.temperature and self.beams > 1:
            raise RecoveryError("Choose sampling (temperature) or beam search (beams), not both.")


@dataclass(frozen=True, kw_only=True)
class Observer:
    """The language model behind the `observer` system."""

    observer_model: str | None = option(
        None, f"A causal LM that knows the natural language. Default: {ORDERING_MODEL} for words, else GPT-2."
    )
    observer_beams: int | None = option(
        None,
        f"The observer's beam width. Default: {_WINDOW_BEAMS} within windows, else {_LINE_BEAMS}.",
        least=1,
        most=_MOST_BEAMS,
    )

    def __post_init__(self) -> None:
        check_ranges(self)

    def model_for(self, unit: str, lang: str) -> str:
        model = self.observer_model or (ORDERING_MODEL if unit == "word" else GPT2.name)
        check_knows(model, lang, "--observer-model")
        return model

    def beams_for(self, has_windows: bool) -> int:
        return self.observer_beams or (_WINDOW_BEAMS if has_windows else _LINE_BEAMS)


@dataclass(frozen=True, kw_only=True)
class Unscrambling:
    """The settings of `unscramble`."""

    best: int | None = option(None, "List this many orders, with their probabilities.", least=1, most=1000)
    model: str = option(ORDERING_MODEL, "A causal LM that knows the natural language: a Hub id or a folder.")
    beams: int | None = option(
        None,
        "Beam width. Time grows with it. Default: 24 to 64, by the line's length.",
        least=1,
        most=_MOST_BEAMS,
    )
    reranker: str | None = option(None, "A larger causal LM, which chooses among the best orders found.")
    tokenized: bool = option(False, "Split the input only at spaces, and join the output with spaces.")
    lang: str | None = option(None, "The natural language, such as de. Default: found from the words.")

    def __post_init__(self) -> None:
        check_ranges(self)


def check_knows(model: str, lang: str, flag: str) -> None:
    if lang != "en" and ENGLISH_MODELS.fullmatch(model):
        raise RecoveryError(
            f"{model} knows only English, and the natural language is {lang}. "
            f"Name a causal LM for that as {flag}, or give --lang en if the text is English."
        )


@dataclass(frozen=True, kw_only=True)
class Prompting:
    """How a model that we did not train is asked."""

    prompt: str | None = option(
        None,
        "Text in which {input} stands for the perturbed line and \\n for a line break; or `paper`, the "
        "recovery paper's prompt. Default: `paper` for that paper's models, else a short instruction.",
    )
    shots: int = option(0, "Solved training pairs to show before each line.", least=0, most=1000)
    shots_seed: int = option(0, "The seed that chooses the --shots.", least=0, below=2**32)
    chat: bool | None = option(None, "Ask through the model's chat template. Default: if it has one.")
    english_control: bool | None = option(
        None, "Whether the model has seen natural text. Default: yes, unless its origin shows otherwise."
    )

    def __post_init__(self) -> None:
        check_ranges(self)
        if "{input}" not in self.template():
            raise RecoveryError(
                f"The prompt {self.prompt!r:.60} has no {{input}}, which stands for the perturbed line, "
                f"and is not one of the names {', '.join(_PROMPTS)}."
            )

    def template(self, for_the_papers_model: bool = False) -> str:
        if self.prompt is None:
            return _PROMPTS[PAPER if for_the_papers_model else "default"]
        return _PROMPTS.get(self.prompt) or self.prompt.replace("\\n", "\n")
