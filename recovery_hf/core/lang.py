"""The natural language of a text, which decides the default unit, tokenizer, parser and metrics."""

import heapq
import random
import re
from collections.abc import Iterable

import py3langid

from .errors import RecoveryError

# In place of a parser's name: the natural language's most accurate pipeline, and its quickest.
AUTO = "auto"
SMALL = "small"


class NoParser(RecoveryError):
    """No spaCy pipeline can be had for a natural language. The message says how to get one."""


def checked_lang(code: object) -> str:
    if not isinstance(code, str) or not re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*", code):
        raise RecoveryError(f"lang must be an ISO 639 code, such as en or de, not {code!r:.60}.")
    return re.split("[-_]", code)[0].lower()


def find_lang(texts: Iterable[str]) -> str:
    rng = random.Random(0)
    sample = " ".join(heapq.nsmallest(200, (text[:300] for text in texts), key=lambda _: rng.random()))
    scores = dict(py3langid.rank(sample))
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] - scores["en"] > 25 else "en"
