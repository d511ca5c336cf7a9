"""The demo as a ZeroGPU Space. `recovery-hf publish demo` puts the package and `demo.json` beside it."""

import spaces  # Before torch, which it patches.

# isort: split
from pathlib import Path

from recovery_hf.demo.app import build_app, launch
from recovery_hf.demo.config import read_config

# Models load here, at start-up. Only the functions that run them are given to `spaces.GPU`.
demo = build_app(read_config(Path(__file__).parent), spaces.GPU(duration=20))

if __name__ == "__main__":
    launch(demo)
