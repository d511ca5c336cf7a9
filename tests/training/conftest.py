import pytest
from tiny import TRAIN

SHORT = TRAIN | {"steps": 4, "save_every": 2, "learning_rate": 1e-3}


@pytest.fixture
def job(tiny_dataset, tiny_base, tmp_path):
    def settings(name="run", **changes):
        return (
            SHORT
            | {"dataset": str(tiny_dataset), "base_model": str(tiny_base), "out": str(tmp_path / name)}
            | changes
        )

    return settings
