"""The two experiments. Each has a `config`, a `plan`, a `run`, its `results` and its report's `sections`."""
