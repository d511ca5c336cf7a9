"""What the reordering model makes of held-out sentences, of the grammar, and of a task's sentences."""

from collections.abc import Sequence

import pandas as pd
from numpy.random import default_rng

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.reordering import MAX_TOKENS
from recovery_hf.experiments.redundancy.config import RedundancyConfig
from recovery_hf.experiments.redundancy.grammar import check_sentences
from recovery_hf.experiments.redundancy.items import TaskData, sentences_of
from recovery_hf.experiments.redundancy.order_information import order_columns
from recovery_hf.experiments.redundancy.scrambling import scramble
from recovery_hf.experiments.redundancy.sentence import Reorderer
from recovery_hf.runs.stage import Outcome
from recovery_hf.scoring.modules import load_metric


def measure_pmi(reorderer: Reorderer, sentences: pd.DataFrame, config: RedundancyConfig) -> Outcome:
    """One row for each scrambling of each `text`. An overlong sentence keeps its rows, with no values."""
    texts = sentences.text.tolist()
    sentences = sentences.assign(
        words=[len(text.split()) for text in texts],
        has_unknown=[reorderer.model.has_unknown(line) for line in reorderer.model.encode(texts)],
        log2_p=pd.array(reorderer.prior.log2_p(texts), dtype=float),
    )
    table = _scrambled(sentences, config.scramblings, config.seed)
    pairs = table.scrambled.tolist(), table.text.tolist()
    table["log2_q"] = pd.array(reorderer.log2_q(*pairs), dtype=float)
    table["pmi"] = table.log2_q - table.log2_p
    table["pmi_per_word"] = table.pmi / table.words
    if table.pmi.isna().all():
        raise RecoveryError(f"Every sentence is over the reordering model's limit of {MAX_TOKENS} tokens.")
    among_orders = pd.Series(reorderer.model.log2_q(*pairs, renormalise=True), dtype=float)
    table = table.join(order_columns(table.text, among_orders))
    table["control_accuracy"] = _accuracy(*pairs)
    facts = {
        "sentences": len(texts),
        "with_unknown": int(sentences.has_unknown.sum()),
        "too_long": int(table[table.pmi.isna()].sentence.nunique()),
    }
    return table.join(_reconstructed(reorderer, _to_reconstruct(table, config))), facts


def _to_reconstruct(table: pd.DataFrame, config: RedundancyConfig) -> pd.DataFrame:
    """The search costs more than PMI does, and the regression has no use for it."""
    rows = table[(table.scrambling <= (config.reconstructions or config.scramblings)) & table.pmi.notna()]
    sample = default_rng(config.seed).permutation(rows.sentence.unique())[: config.reconstructed_sentences]
    return rows[rows.sentence.isin(sample)]


def task_sentences(data: TaskData, seed: int) -> pd.DataFrame:
    items = data.sample(seed)
    rows = [
        (item.row, column, text)
        for item, sentences in zip(items, sentences_of(items, data.task.texts), strict=True)
        for column, cell in sentences.items()
        for text in cell
    ]
    return pd.DataFrame(rows, columns=["row", "column", "text"])


def check_grammar(reorderer: Reorderer, per_type: int, scramblings: int, seed: int) -> Outcome:
    """`exact` is the paper's accuracy. `mirrored` marks a reconstruction with the two roles swapped."""
    table = _scrambled(pd.DataFrame(check_sentences(per_type)), scramblings, seed)
    table = table.join(_reconstructed(reorderer, table))
    return table.assign(mirrored=(table.reconstruction == table.mirror).astype(float)), {}


def _scrambled(sentences: pd.DataFrame, scramblings: int, seed: int) -> pd.DataFrame:
    table = sentences.assign(scrambled=scramble(sentences.text.tolist(), scramblings, seed))
    table.insert(0, "sentence", range(1, len(table) + 1))
    table = table.explode("scrambled", ignore_index=True)
    table.insert(1, "scrambling", table.index % scramblings + 1)
    return table


def _reconstructed(reorderer: Reorderer, rows: pd.DataFrame) -> pd.DataFrame:
    texts, rebuilt = rows.text.tolist(), reorderer.reconstruct(rows.scrambled.tolist())
    exact = [float(line.split() == text.split()) for line, text in zip(rebuilt, texts, strict=True)]
    columns = {"reconstruction": rebuilt, "probe_accuracy": _accuracy(rebuilt, texts), "exact": exact}
    return pd.DataFrame(columns, index=rows.index)


def _accuracy(lines: Sequence[str], texts: Sequence[str]) -> list[float]:
    scores = load_metric("probe_accuracy").compute(
        predictions=lines, references=texts, per_line=True, resamples=2
    )
    return scores["per_line"]["accuracy"]
