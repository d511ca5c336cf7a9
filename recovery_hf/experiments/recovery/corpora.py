"""A study's corpora: fetched once, split alike, and made into each cell's dataset."""

import logging
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import pyarrow.compute as pc

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import has_tree
from recovery_hf.core.tokens import Tokenizer
from recovery_hf.corpora.corpus import STDIN, Corpus, is_url
from recovery_hf.corpora.selection import read_passages
from recovery_hf.corpora.streams import open_bytes
from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.grid import Cell
from recovery_hf.languages.base import Language
from recovery_hf.languages.registry import get_language
from recovery_hf.pairs.build import write_pairs
from recovery_hf.pairs.dataset import PairDataset, load_pairs
from recovery_hf.pairs.splits import SPLITS
from recovery_hf.runs.storage import fingerprint, whole_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    """What a corpus is like at one size, in any language. `tokens` is the mean of a training line."""

    lines: dict[str, int]
    tokens: float
    tokenizer: Tokenizer
    has_trees: bool

    @classmethod
    def of(cls, dataset: PairDataset) -> "Survey":
        train = dataset.splits["train"]
        tokens = pc.mean(pc.list_value_length(train.data.column("ids"))).as_py()
        lines = {split: dataset.counts[split] for split in SPLITS}
        return cls(lines, tokens, dataset.tokenizer, "tree" in train.column_names)


@dataclass
class Corpora:
    """Whatever it says of all the corpora is the same in every shard."""

    config: StudyConfig
    downloads: Path

    def dataset(self, cell: Cell, language: Language, folder: Path) -> PairDataset:
        train = replace(self._local(cell.train), label=cell.corpus)
        test, extra = cell.test and self._local(cell.test), list(map(self._local, cell.extra))
        work = {"draws": 1, "workers": 1, "wait": True, "ids": self._shared_ids, **vars(cell.units)}
        write_pairs(language, train, folder, cell.splits, test, extra, **work)
        dataset = load_pairs(folder)
        for split in ("train", "test"):
            if not dataset.counts[split]:
                raise RecoveryError(f"{cell.corpus} is too small for a study: it leaves no {split} lines.")
        return dataset

    def survey(self, cell: Cell) -> Survey:
        """Read and split the cell's corpus with no parser, keeping nothing but the downloads."""
        with TemporaryDirectory() as scratch:
            survey = Survey.of(self.dataset(cell, get_language("no-shuffle"), Path(scratch, "pairs")))
        log.info("%s: %d training, %d validation and %d test lines.", cell.corpus, *survey.lines.values())
        return survey

    @cached_property
    def have_trees(self) -> bool:
        """Whether each corpus is a treebank, by its first test line."""
        for entry in self.config.corpora:
            corpus = entry.test or entry.train or next(iter(entry.train_by_size.values()))
            [first] = read_passages(replace(self._local(corpus), first=1, sample=None), Counter())
            if not has_tree(first.words):
                return False
        return True

    @cached_property
    def _shared_ids(self) -> set[str] | None:
        """The ids that every corpus keeps. Held to those, all of them get the same splits."""
        parallel = [entry.train for entry in self.config.corpora if entry.train and entry.train.id_column]
        if len(parallel) < 2:
            return None
        kept = ({line.id for line in read_passages(self._local(one), Counter())} for one in parallel)
        if not (shared := set.intersection(*kept)):
            raise RecoveryError("No id is in every corpus. Check each id_column, and the length filters.")
        return shared

    def _local(self, corpus: Corpus) -> Corpus:
        """Every cell reads its corpus, on nodes that may have no network, so a URL is fetched once."""
        if corpus.source == STDIN:
            raise RecoveryError("A study reads its corpus more than once. Save the text in a file.")
        if not is_url(corpus.source):
            return corpus
        name = Path(urlsplit(corpus.source).path).name or "corpus"
        path = self.downloads / fingerprint(corpus.source) / name
        if not path.exists():
            log.info("Downloading %s.", corpus.source)
            with open_bytes(corpus.source) as source, whole_file(path) as scratch, scratch.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        return replace(corpus, source=str(path))
