"""Each language's control: the same tokens and markers, left in order, and pre-trained in the same way."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from recovery_hf.experiments.recovery.config import StudyConfig
from recovery_hf.experiments.recovery.grid import Cell, Run, base_seed_entry, cells_of
from recovery_hf.languages.hop import NoHop
from recovery_hf.languages.options import Units
from recovery_hf.languages.registry import get_language
from recovery_hf.languages.reverse import NoReverse
from recovery_hf.languages.shuffle import NoShuffle
from recovery_hf.pairs.tokenizing import choose_unit

_BY_MARKERS = {control.markers: control.name for control in (NoShuffle, NoReverse, NoHop)}
CONTROLS = tuple(_BY_MARKERS.values())


def control_of(
    cell: Cell, markers: Sequence[str], unit: str, grid: Sequence[Cell], config: StudyConfig
) -> Cell:
    """A cell of the `grid` if one will do, which may be `cell` itself. Otherwise one that only pre-trains."""
    name = _BY_MARKERS.get(tuple(markers), NoShuffle.name)
    usual_unit = unit == (cell.units.unit or "token")
    for other in grid:
        if usual_unit and (other.language, other.text, other.pretraining) == (
            name,
            cell.text,
            cell.pretraining,
        ):
            return other
    # Languages share a control unless their units or recipes differ.
    folder = name + ("" if usual_unit else f"-by-{unit}")
    folder += "" if cell.pretraining == config.pretrain else f"-for-{cell.language}"
    return replace(
        cell,
        language=name,
        folder=cell.folder.parents[3] / "controls" / cell.corpus / folder / cell.folder.name,
        units=cell.units if usual_unit else Units(unit, cell.units.tokenizer),  # type: ignore[arg-type]
        recipe=config.train,
        fine_tunes=False,
    )


def with_controls(config: StudyConfig, out: Path, runs: Sequence[Run]) -> list[Run]:
    """The `runs`, then those of the controls that they lack. A study from release 0.1.0 gets none."""
    if not (config.controls and base_seed_entry(config, out)):
        return list(runs)
    grid, controls = cells_of(runs), []
    for cell in grid:
        if cell.pretraining and cell.pretraining.steps and cell.pretraining.validation_lines:
            language = get_language(cell.language, config.parsing)
            unit = choose_unit(language, cell.units.unit)
            controls.append(control_of(cell, language.markers, unit, grid, config))
    seeds = config.seeds[:1] if config.shared_base_model else config.seeds
    return [
        *runs,
        *(Run(cell, seed) for cell in dict.fromkeys(controls) if cell not in grid for seed in seeds),
    ]
