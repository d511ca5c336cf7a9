"""What the server of `faults` loads once, so that each command forked from it starts in milliseconds."""

import gc
from importlib import import_module
from pkgutil import walk_packages

from recovery_hf.core.pipelines import load_parser

for package in (
    "recovery_hf.experiments.recovery",
    "recovery_hf.training",
    "recovery_hf.experiments.redundancy",
):
    for module in walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)
for library in ("sacrebleu", "transformers.models.gpt2.modeling_gpt2", "transformers.models.t5.modeling_t5"):
    import_module(library)
load_parser("en_core_web_sm")
gc.freeze()
