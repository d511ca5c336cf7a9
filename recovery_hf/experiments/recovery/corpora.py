"""A study's corpora: fetched once, split alike, and made into each cell's dataset."""

import logging
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from recovery_hf.core.errors import RecoveryError
from recovery_hf.core.sentences import has_tree
from recovery_hf.corpora.corpus import STDIN, Corpus, is_url, without_secrets
from recovery_hf.corpora.selection import read_passages
from recovery_hf.corpora.streams import open_bytes
from recovery_hf.experiments.recovery.config import KIND, StudyConfig
from recovery_hf.experiments.recovery.grid import Cell
from recovery_hf.languages.base import Language
from recovery_hf.languages.trees import TreeLanguage
from recovery_hf.pairs.build import Survey, report_splits, survey, write_pairs
from recovery_hf.pairs.options import Splits, Units
from recovery_hf.pairs.splitting import Sources
from recovery_hf.runs.storage import fingerprint, mark_folder, whole_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DatasetPlan:
    """A cell's rule, set up for its natural language; what it moves; and what its corpus is like."""

    language: Language
    units: Units
    survey: Survey

    @property
    def lines_to_parse(self) -> int:
        """At most this many: languages that need the same parse of a line share it."""
        return sum(self.survey.lines.values()) if self.language.parses(self.survey.has_trees) else 0

    @property
    def annotation(self) -> str | None:
        """Where a tree language gets its trees: `gold` only if every line brings its own."""
        if not isinstance(self.language, TreeLanguage):
            return None
        is_gold = all(has_tree(line.words) for lines, _ in self.survey.read.parts for line in lines)
        return "gold" if is_gold else "parser"


@dataclass
class Corpora:
    """Downloads are kept in the study's folder `out`; or, by a dry run, in a `scratch` folder."""

    config: StudyConfig
    out: Path
    scratch: Path | None = None

    def survey(self, cell: Cell) -> Survey:
        """Read and split the cell's corpus, keeping nothing but the downloads."""
        found = survey(self._sources(cell), cell.units)
        for split in ("train", "test"):
            if not found.lines[split]:
                raise RecoveryError(f"{cell.corpus} is too small for a study: it leaves no {split} lines.")
        report_splits(cell.corpus, found.read.dropped, found.read.dropped_test)
        return found

    def write_dataset(self, cell: Cell, dataset: DatasetPlan) -> None:
        """A dataset that is stored already is refused if its corpus or its settings have changed."""
        write_pairs(
            dataset.language,
            self._sources(cell),
            dataset.units,
            cell.dataset,
            wait=True,
            checks=self.config.checks,
            surveyed=dataset.survey,
        )

    def _sources(self, cell: Cell) -> Sources:
        entry = self.config.corpus(cell.corpus)
        splits = Splits(
            seed=self.config.data_seed,
            train_size=(cell.size or self.config.max_train_size) if entry.train else None,
            validation_share=self.config.validation_share,
            test_size=None if entry.test else self.config.test_size,
        )
        train = replace(self._local(cell.train), label=cell.corpus, lang=cell.lang)
        test = self._local(entry.test) if entry.test else None
        extras = [self._local(corpus) for corpus in entry.extra]
        return Sources(train, splits, test, extras, self._shared_ids, may_be_smaller=cell.size is None)

    @cached_property
    def _shared_ids(self) -> set[str] | None:
        """The ids that every corpus keeps. Held to those, all of them get the same splits."""
        parallel = [entry.train for entry in self.config.corpora if entry.train and entry.train.id_column]
        if len(parallel) < 2:
            return None
        kept = [{line.id for line in read_passages(self._local(one), Counter())} for one in parallel]
        shared = set.intersection(*kept)
        if not shared:
            raise RecoveryError("No id is in every corpus. Check each id_column, and the length filters.")
        return shared

    def _local(self, corpus: Corpus) -> Corpus:
        """Every shard reads its corpus, on nodes that may have no network, so a URL is fetched once."""
        if corpus.source == STDIN:
            raise RecoveryError("A study reads its corpus more than once. Save the text in a file.")
        if not is_url(corpus.source):
            return corpus
        name = Path(urlsplit(corpus.source).path).name or "corpus"
        place = Path("downloads", fingerprint(corpus.source), name)
        path = self.out / place
        if self.scratch and not path.exists():
            path = self.scratch / place
        if not path.exists():
            self._download(corpus.source, path)
        return replace(corpus, source=str(path))

    def _download(self, url: str, path: Path) -> None:
        log.info("Downloading %s.", without_secrets(url))
        with open_bytes(url) as source:
            if not self.scratch:
                mark_folder(self.out, KIND)
            with whole_file(path) as partial, partial.open("wb") as copy:
                shutil.copyfileobj(source, copy)
