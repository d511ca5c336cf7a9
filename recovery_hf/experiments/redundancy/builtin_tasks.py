"""The paper's seven tasks as the Hub has them, and two synthetic ones that need no download."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from recovery_hf.corpora.corpus import GRAMMAR

# The prompts are in the style that flan-t5 was tuned on.
_YES_NO = "\nOPTIONS:\n- yes\n- no"
TASKS: dict[str, dict[str, Any]] = {
    "sst2": {
        "source": "nyu-mll/glue",
        "config": "sst2",
        "texts": ["sentence"],
        "labels": {"0": "negative", "1": "positive"},
        "prompt": "Review: {sentence}\nIs this movie review negative or positive?",
    },
    "mrpc": {
        "source": "nyu-mll/glue",
        "config": "mrpc",
        "texts": ["sentence1", "sentence2"],
        "labels": {"0": "not_equivalent", "1": "equivalent"},
        "prompt": "{sentence1}\n{sentence2}\nDo these two sentences mean the same thing?" + _YES_NO,
        "answers": {"not_equivalent": "no", "equivalent": "yes"},
    },
    "qqp": {
        "source": "nyu-mll/glue",
        "config": "qqp",
        "texts": ["question1", "question2"],
        "labels": {"0": "not_duplicate", "1": "duplicate"},
        "prompt": "{question1}\n{question2}\nAre these two questions asking the same thing?" + _YES_NO,
        "answers": {"not_duplicate": "no", "duplicate": "yes"},
    },
    "rte": {
        "source": "nyu-mll/glue",
        "config": "rte",
        "texts": ["sentence1", "sentence2"],
        "labels": {"0": "entailment", "1": "not_entailment"},
        "prompt": '{sentence1}\nBased on the text above, can we conclude that "{sentence2}"?' + _YES_NO,
        "answers": {"entailment": "yes", "not_entailment": "no"},
    },
    "copa": {
        "source": "aps/super_glue",
        "config": "copa",
        "texts": ["premise", "choice1", "choice2"],
        "labels": {"0": "choice1", "1": "choice2"},
        "prompt": "{premise} What is the {question}?\nOPTIONS:\n- {choice1}\n- {choice2}",
        "answers": {"choice1": "{choice1}", "choice2": "{choice2}"},
        "context": "{premise} What is the {question}?",
        "choices": ["choice1", "choice2"],
    },
    "boolq": {
        "source": "aps/super_glue",
        "config": "boolq",
        "texts": ["question", "passage"],
        "labels": {"0": "false", "1": "true"},
        "prompt": "{passage}\nQuestion: {question}?" + _YES_NO,
        "answers": {"false": "no", "true": "yes"},
    },
    "winogrande": {
        "source": "allenai/winogrande",
        "config": "winogrande_xl",
        "texts": ["sentence"],
        "label": "answer",
        "labels": {"1": "option1", "2": "option2"},
        "prompt": "{sentence}\nWhat does the _ refer to?\nOPTIONS:\n- {option1}\n- {option2}",
        "answers": {"option1": "{option1}", "option2": "{option2}"},
        "context": "{sentence}",
        "choices": ["option1", "option2"],
        "blank": "_",
    },
    "toy-sentiment": {
        "source": GRAMMAR,
        "labels": {"0": "negative", "1": "positive"},
        "prompt": "Review: {text}\nIs this movie review negative or positive?",
    },
    "toy-roles": {
        "source": GRAMMAR,
        "labels": {"0": "first", "1": "second"},
        "prompt": "{text}\nQuestion: Who {verb} someone?",
        "answers": {"first": "{first}", "second": "{second}"},
    },
}


def synthetic_rows(name: str) -> Iterator[dict[str, Any]]:
    """One word settles `toy-sentiment`, and order alone settles `toy-roles`."""
    if name == "toy-sentiment":
        verdicts = (("dull", "awful", "boring", "terrible"), ("great", "moving", "superb", "wonderful"))
        openings = ("The", "I thought that the", "Everyone at the festival agreed that the")
        topics, endings = ("film", "acting", "story", "music"), ("", " today", " from start to finish")
        for label, opening, topic, ending in product((0, 1), openings, topics, endings):
            for verdict in verdicts[label]:
                yield {"text": f"{opening} {topic} was {verdict}{ending}.", "label": label}
    else:
        couples = (("Helen", "Mark"), ("Paul", "Rita"), ("George", "Nina"), ("Clara", "Oscar"))
        openings = ("Yesterday", "After lunch", "On the last day of the holiday")
        endings = ("again", "at the station", "outside the old library in town")
        for label, couple, verb in product((0, 1), couples, ("pushed", "greeted", "rescued", "blamed")):
            for opening, ending in product(openings, endings):
                text = f"{opening} {couple[label]} {verb} {couple[1 - label]} {ending}."
                yield {"text": text, "verb": verb, "first": couple[0], "second": couple[1], "label": label}
