"""What would make a corpus's scores meaningless, such as broken characters or a foreign parser."""

from recovery_hf.decoding.predictions import predictions_path
from recovery_hf.experiments.recovery.grid import Cell, cells_of
from recovery_hf.experiments.recovery.results import Results
from recovery_hf.scoring.caveats import scoring_caveats
from recovery_hf.scoring.files import read_predictions


def study_caveats(results: Results) -> list[str]:
    found = []
    for cell in cells_of(list(results.models)):
        dataset = results.datasets[cell]
        of_scores = [] if dataset["synthetic"] else _of_scores(results, cell)
        found += [f"{cell.corpus}: {caveat}" for caveat in [*dataset.get("caveats", ()), *of_scores]]
    return list(dict.fromkeys(found))


def _of_scores(results: Results, cell: Cell) -> list[str]:
    pairs = [line.pair for line in read_predictions(predictions_path(cell.references, 0, "test", "copy"))]
    records = (scored.record for scored in results.sets if scored.folder == cell.references)
    signatures = sorted({score["signature"] for record in records for score in record["scores"]})
    return scoring_caveats(pairs, signatures)
