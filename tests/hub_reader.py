"""Use a published study with Hugging Face's libraries alone: `python hub_reader.py OWNER/NAME PARSER`.

Prints what it found as JSON, to be checked by `check_reading`.
"""

import contextlib
import io
import json
import re
import sys
from pathlib import Path


def run_snippet(card):
    """The names that a card's code defines, and what it printed."""
    names, printed = {}, io.StringIO()
    with contextlib.redirect_stdout(printed):
        exec(re.search(r"```python\n(.*?)```", card, re.S)[1], names)
    return names, printed.getvalue()


def run_card(card):
    """Run its first lines, which must print what it shows. Gives a function from lines to answers."""
    names, printed = run_snippet(card)
    shown = re.search(
        r"\A\s*(?:---\n.*?\n---\s*)?# [^\n]*\s*```python\n.*?It prints:\n\n((?:    [^\n]*\n)*)", card, re.S
    )
    assert [line[4:] for line in shown[1].splitlines()] == printed.splitlines()
    return lambda lines: [answer["generated_text"] for [answer] in names["restore"](list(lines))]


def read(repo, parser, most_configs=None):
    import datasets
    import evaluate
    from huggingface_hub import HfApi, ModelCard
    from transformers import pipeline

    datasets.config.USE_PARQUET_EXPORT = False  # It would ask another host.
    found = {"default": datasets.load_dataset(repo)["test"]["perturbed_ids"][:], "configs": {}}
    owner = repo.partition("/")[0]
    f1, match = (evaluate.load(f"{owner}/{name}") for name in ("dependency_triple_f1", "recovery_match"))
    found["names"] = datasets.get_dataset_config_names(repo)
    for config in found["names"][:most_configs]:
        test, model = datasets.load_dataset(repo, config)["test"], f"{repo}-{config}-seed-0"
        card = ModelCard.load(model)
        with contextlib.suppress(ValueError):
            pipeline("text-generation", model)
            raise AssertionError("The stock pipeline took the model, and would write nonsense.")
        decoder = "bag" if "Decode it with `bag`" in card.text else "free"
        lines = {
            "predictions": run_card(card.text)(test),
            "references": test["text"][:],
        }
        branch = min(b.name for b in HfApi().list_repo_refs(model).branches if b.name != "main")
        earlier = Path(HfApi().hf_hub_download(model, "README.md", revision=branch)).read_text("utf-8")
        run_card(ModelCard.load(card.data.base_model).text)
        found["configs"][config] = {
            "ids": test["perturbed_ids"][:],
            "decoder": decoder,
            "predictions": lines["predictions"],
            "measured": {
                "f1": f1.compute(**lines, parser=parser)["f1"],
                "bleu": match.compute(**lines)["bleu"],
            },
            "stated": {
                r.metric_type: r.metric_value for r in card.data.eval_results if r.metric_config == decoder
            },
            "earlier_step": int(branch.rpartition("-")[2]),
            "earlier": run_card(earlier)(test.select(range(3))),
        }
    return found


def check_reading(found, study):
    """The cards' code gives the study's own predictions, and the published metrics give the cards' scores."""
    assert found["default"] == next(iter(found["configs"].values()))["ids"]
    runs = {f"grammar_{run.parents[1].name}": run for run in study.glob("runs/grammar/*/all/seed-0")}
    assert sorted(runs) == sorted(found["names"])
    for config, got in found["configs"].items():

        def stored(step, run=runs[config], decoder=got["decoder"]):
            rows = (run / f"predictions/test.{decoder}.{step}.jsonl").read_text("utf-8").split("\n")[:-1]
            return [json.loads(row)["prediction"] for row in rows]

        last = stored(json.loads((runs[config] / "recovery.json").read_text("utf-8"))["step"])
        assert got["predictions"] == last
        assert got["earlier"] == stored(got["earlier_step"])[:3]
        for metric, value in got["measured"].items():
            assert abs(value - got["stated"][metric]) < 1e-4


if __name__ == "__main__":
    sys.modules["recovery_hf"] = None  # Any import of it fails.
    print(json.dumps(read(*sys.argv[1:])))
