"""Going: import from grid."""

from recovery_hf.experiments.recovery.grid import CONTROLS as CONTROLS
from recovery_hf.experiments.recovery.grid import control_of as control_of
