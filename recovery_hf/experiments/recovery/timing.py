"""How long a study takes: estimated from a few steps on this machine, then corrected by the work done."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from time import monotonic

from recovery_hf.core.loading import best_device, uses_bf16
from recovery_hf.core.tokens import GPT2
from recovery_hf.experiments.recovery.grid import Run
from recovery_hf.experiments.recovery.plan import Plan, are_small, predictions_of
from recovery_hf.experiments.recovery.stored import model_sets
from recovery_hf.runs.storage import is_finished, read_json
from recovery_hf.training.config import Pretraining

log = logging.getLogger(__name__)

# Work is counted in tokens of training. A small model trains on this many in about ten seconds.
_TOO_LITTLE_TO_TIME = 100_000
# What it takes to perturb a token, and to decode and score one with a small parser, in that unit.
_PERTURBING, _SCORING = 0.1, 4
# What each line of the corpus costs a dataset, even one that it leaves out.
_PASSING_OVER = 0.05
# With `short_first`, the lines drawn are about this share of the mean length.
_SHORT_FIRST = 0.75
# A step, with its examples and the optimizer, takes this many times its two passes.
_WHOLE_STEP = 1.5
_SAMPLED_VOCABULARY = 768
_SECONDS_BETWEEN_NOTICES = 30


class Clock:
    """Reads the work done from the study's folder, so it follows workers and launchers alike."""

    def __init__(self, plan: Plan) -> None:
        import torch

        self._plan, self._cores = plan, min(plan.jobs, torch.get_num_threads())
        self._seconds_per_token: float | None = None

    def announce(self) -> None:
        """Only small models are timed beforehand: a large one could take minutes, and all the memory."""
        plan = self._plan
        can_be_timed = are_small(plan.runs) and not plan.launcher
        if plan.extent in ("fetch", "data") or not can_be_timed or self._tokens_left() < _TOO_LITTLE_TO_TIME:
            return
        kinds = {run.architecture: run.pretraining for run in plan.runs if run.pretraining}.values()
        self._seconds_per_token = fmean(_seconds_per_token(one, one_thread=plan.jobs > 1) for one in kinds)
        tokens = self._tokens_left()
        for cell, dataset in plan.datasets.items():
            if not is_finished(cell.dataset):
                tokens += _PERTURBING * sum(dataset.survey.lines.values()) * dataset.survey.tokens
                tokens += _PASSING_OVER * sum(len(lines) for lines, _ in dataset.survey.read.parts)
        aside = ", plus the time for parses and perplexities" if _has_untimed_work(plan) else ""
        log.info("This will take about %s here%s.", _in_words(tokens * self._seconds_per_token), aside)

    @contextmanager
    def ticking(self) -> Iterator[None]:
        stop = threading.Event()
        threading.Thread(target=self._tick, args=(stop,), daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _tick(self, stop: threading.Event) -> None:
        start, at_start = monotonic(), self._tokens_left()
        # The first estimate counts as much as the first few seconds of work.
        seconds = _SECONDS_BETWEEN_NOTICES if self._seconds_per_token else 0
        tokens = seconds / (self._seconds_per_token or 1)
        while not stop.wait(max(_SECONDS_BETWEEN_NOTICES, (monotonic() - start) / 20)):
            left = self._tokens_left()
            if 0 < left < at_start:
                pace = (seconds + monotonic() - start) / (tokens + at_start - left)
                log.info("%d%% done, about %s left.", 100 * (1 - left / at_start), _in_words(left * pace))

    def _tokens_left(self) -> float:
        """For the busiest core."""
        runs = self._plan.runs
        # Seeds may share a base model, which then counts once.
        makers = {run.base_model: run for run in runs}.values()
        left = {run: self._recovery_left(run) for run in runs}
        for run in makers:
            recipe = run.cell.pretraining
            if recipe:
                left[run] += _steps_left(run.base_model, recipe.steps) * recipe.batch_size * recipe.block_size
        return max([sum(left.values()) / self._cores, *left.values()])

    def _recovery_left(self, run: Run) -> float:
        if not run.cell.fine_tunes:
            return 0
        recipe, dataset = run.cell.recipe, self._plan.datasets[run.cell]
        # An example holds its line twice: perturbed, and as the answer.
        lines: float = 2 * _steps_left(run.folder, recipe.steps) * recipe.batch_size
        if recipe.short_first:
            lines *= _SHORT_FIRST
        if self._plan.scores(run.cell) and not all(one.stage.record.exists() for one in model_sets(run)):
            lines += _SCORING * predictions_of(run.cell, dataset)
        return lines * dataset.survey.tokens


def _has_untimed_work(plan: Plan) -> bool:
    """Parsing a whole corpus, or scoring with a large model."""
    scorings = [cell.scoring for cell in plan.datasets if plan.scores(cell)]
    is_large = any(one.perplexity_model or str(one.parser).endswith("_trf") for one in scorings)
    return is_large or any(dataset.lines_to_parse for dataset in plan.datasets.values())


def _seconds_per_token(recipe: Pretraining, *, one_thread: bool) -> float:
    """From a second of forward and backward passes."""
    import torch

    from recovery_hf.training.architectures import random_network
    from recovery_hf.training.arguments import tokens_at_once
    from recovery_hf.training.examples import Example
    from recovery_hf.training.loss import token_losses

    vocabulary = _SAMPLED_VOCABULARY if recipe.sparse_vocabulary else recipe.vocabulary or GPT2.first_marker
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if one_thread else threads)
    network = random_network(recipe, vocabulary, 0).to(best_device())
    size = min(recipe.block_size, tokens_at_once(network))
    blocks = min(recipe.batch_size, tokens_at_once(network) // size)
    batch = [Example([0] * size, range(size), [0] * size)] * blocks
    ends: list[float] = []
    while len(ends) < 2 or ends[-1] < ends[0] + 1:
        with torch.autocast(network.device.type, torch.bfloat16, uses_bf16(recipe.precision)):
            loss = token_losses(network, batch).sum()
        loss.backward()
        loss.item()  # Waits for a GPU.
        ends.append(monotonic())
    torch.set_num_threads(threads)
    # The first pass only warms up.
    return _WHOLE_STEP * (ends[-1] - ends[0]) / ((len(ends) - 1) * blocks * size)


def _steps_left(folder: Path, steps: int) -> int:
    if is_finished(folder):
        return 0
    losses = read_json(folder / "loss.json") if (folder / "loss.json").exists() else []
    return steps - max((entry["step"] for entry in losses), default=0)


def _in_words(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 2:
        return "a minute"
    return f"{minutes} minutes" if minutes < 120 else f"{minutes / 60:,.0f} hours"
