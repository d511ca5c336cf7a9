"""What users may name, as one fact a line. A later release may add facts, and must keep each recorded one.

`python tests/releases/surface.py` records the release that is on the path.
"""

import argparse
import dataclasses
import inspect
import re
import shutil
import sys
import typing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import gradio

import recovery_hf as api
from recovery_hf.cli import main

PACKAGE = Path(api.__file__).parent
SAMPLES = Path(__file__).resolve().parents[1] / "samples/format-1"
CELL = SAMPLES / "study/runs/grammar/partial-reverse/all"
REORDERER = str(SAMPLES / "redundancy/model")
# The dataclass behind each command's YAML file, in whichever module it lives.
CONFIGS = {
    "study": "StudyConfig",
    "pretrain": "PretrainConfig",
    "train": "TrainConfig",
    "redundancy": "RedundancyConfig",
    "train-classifier": "ClassifierConfig",
    "train-reorderer": "ReorderingConfig",
}


def shown(value):
    """A config shows only what differs from its class's defaults, so that it may gain fields."""
    if not dataclasses.is_dataclass(value):
        return repr(value)
    own = [field.name for field in dataclasses.fields(value) if getattr(value, field.name) != default(field)]
    return "(" + ", ".join(f"{name}={shown(getattr(value, name))}" for name in own) + ")"


def default(field):
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()


def choices(hint):
    if typing.get_origin(hint) is typing.Literal:
        return typing.get_args(hint)
    return [choice for inner in typing.get_args(hint) for choice in choices(inner)]


def signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    required = [
        p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    yield f"{name} requires ({', '.join(required)})"
    for place, p in enumerate(parameters, 1):
        where = f" at {place}" if p.kind <= p.VAR_POSITIONAL else ""
        value = "" if p.default is p.empty else f" = {shown(p.default)}"
        yield f"{name} takes {p.name}{value}, {p.kind.description}{where}"


def members(name, cls):
    fields = {field.name: field for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else {}
    if fields:
        yield from signature(name, cls)
        yield from keys(name, cls)
    for base in cls.__mro__[1:-1]:
        if base.__module__ == "builtins":
            yield f"{name} is a {base.__name__}"
    for member in dir(cls):
        if member.startswith("_") or member in fields or hasattr(Exception, member):
            continue
        value = getattr(cls, member)
        if callable(value):
            yield from signature(f"{name}.{member}", value)
        else:
            yield f"{name} has {member}"
            if isinstance(value, str | int | tuple | None):
                yield f"{name}.{member} = {value!r}"


def keys(name, hint):
    """A dataclass's fields, with their defaults and choices, and those of the dataclasses within it."""
    if not dataclasses.is_dataclass(hint):
        for inner in typing.get_args(hint):
            yield from keys(name, inner)
        return
    hints = typing.get_type_hints(hint)
    for field in dataclasses.fields(hint):
        key, value = f"{name}.{field.name}", default(field)
        yield key if value is dataclasses.MISSING else f"{key} = {shown(value)}"
        yield from (f"{key} may be {choice!r}" for choice in choices(hints[field.name]))
        yield from keys(key, hints[field.name])


def names():
    for name in api.__all__:
        value = getattr(api, name)
        yield from members(name, value) if inspect.isclass(value) else signature(name, value)


def results():
    """The attributes that docs/api.md promises of results that have no public class."""
    dataset, model = api.load_pairs(CELL / "dataset"), api.load_model(CELL / "seed-0")
    predictions = api.read_predictions(CELL / "seed-0/predictions/test.bag.2.jsonl")
    config = api.ScoreConfig(metrics=("bleu",))
    reorderer = api.load_reorderer(REORDERER, api.Estimation(prior=REORDERER))
    reordered = reorderer.reorder("Owls hoot.", 1)
    small = {"corpora": [{"source": "grammar", "first": 30}], "languages": ["no-shuffle"], "test_size": 2}
    with TemporaryDirectory() as scratch:
        outcome = api.run_study(api.load_study(settings=small), Path(scratch), stage="data")
    language = "name description markers permutes_ids invertible checkpoint"
    scores = "metric value ci_low ci_high n signature per_line counts"
    promised = {
        "load_pairs()": (dataset, "splits pairs language counts"),
        "load_pairs().language": (dataset.language, language),
        "load_model()": (model, "network tokenizer language objective"),
        "load_model().language": (model.language, language),
        "score()[0]": (api.score(predictions, config)[0], scores),
        "paired_test()": (api.paired_test([1], [0]), "difference ci_low ci_high p_value n"),
        "run_study()": (outcome, "report failures summary"),
        "reorder()": (reordered, "pmi log2_p has_unknown scramblings"),
        "reorder().scramblings[0]": (reordered.scramblings[0], "scrambled reconstruction log2_q pmi"),
    }
    for name, (result, attributes) in promised.items():
        yield from (f"{name} has {one}" for one in attributes.split() if hasattr(result, one))
    yield from signature("load_pairs().pairs", dataset.pairs)
    yield from signature("load_reorderer().reorder", reorderer.reorder)


class Caught(BaseException):
    pass


def caught(cls, method, arguments):
    """The object on which `recovery-hf ARGUMENTS` first calls this method of a library's class."""

    def stop(self, *_, **__):
        raise Caught(self)

    try:
        with patch.object(cls, method, stop):
            main(arguments)
    except Caught as found:
        return found.args[0]
    raise AssertionError(f"{arguments} never called {cls.__name__}.{method}")


def subcommands(parser):
    nested = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return nested[0].choices if nested else {}


def command_parsers():
    def root(*arguments):
        return caught(argparse.ArgumentParser, "parse_known_args", list(arguments))

    return root(), {name: subcommands(root(name))[name] for name in subcommands(root())}


def arguments(name, parser):
    actions = [action for action in parser._actions if not isinstance(action, argparse._SubParsersAction)]
    positionals = [action for action in actions if not action.option_strings]
    required = [action.option_strings[0] for action in actions if action.option_strings and action.required]
    needed = sum(action.nargs not in ("?", "*") for action in positionals)
    yield f"{name} requires {needed} positionals and the flags ({', '.join(required)})"
    for action in actions:
        for label in action.option_strings or [f"positional {positionals.index(action) + 1}, {action.dest},"]:
            repeats = ", repeatable" if isinstance(action, argparse._AppendAction) else ""
            yield f"{name} {label} takes {1 if action.nargs is None else action.nargs}{repeats}"
            yield from (f"{name} {label} may be {choice}" for choice in action.choices or ())
            # A flag made from a config's field leaves its default to the config, and states it in its help.
            stated = re.search(r"Default: (\S+)\.$", action.help or "")
            if action.default not in (None, argparse.SUPPRESS, []) and action.default is not False:
                yield f"{name} {label} = {action.default}"
            elif stated:
                yield f"{name} {label} = {stated[1]}"


def commands():
    root, parsers = command_parsers()
    yield from arguments("recovery-hf", root)
    for name, parser in parsers.items():
        yield from arguments(name, parser)
        for inner, subparser in subcommands(parser).items():
            yield from arguments(f"{name} {inner}", subparser)


def configs():
    command_parsers()  # Imports the configs' modules.
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("recovery_hf.")]
    for command, name in CONFIGS.items():
        [config] = {vars(module)[name] for module in modules if name in vars(module)}
        yield from keys(command, config)


def presets():
    return [f"{file.parent.name} {file.stem}" for file in sorted(PACKAGE.glob("presets/*/*.yaml"))]


def entry_points():
    for file in sorted([*PACKAGE.glob("*.py"), *PACKAGE.glob("*/__main__.py")]):
        if file.stem == "__main__" or '__name__ == "__main__"' in file.read_text(encoding="utf-8"):
            parts = file.relative_to(PACKAGE.parent).with_suffix("").parts
            yield "python -m " + ".".join(parts).removesuffix(".__main__")


def metrics():
    for card in sorted(PACKAGE.parent.glob("metrics/*/README.md")):
        module = api.load_metric(name := card.parent.name)
        yield f"{name} reads ({', '.join(module.features)})"
        for method in (module._measure, module._compute):
            for p in inspect.signature(method).parameters.values():
                if p.default is not p.empty:
                    yield f"{name} takes {p.name} = {p.default!r}"


def endpoints():
    with TemporaryDirectory() as scratch:
        study = shutil.copytree(SAMPLES / "study", Path(scratch, "study"))
        app = caught(gradio.Blocks, "launch", ["demo", str(study), REORDERER, "--prior", REORDERER])
    for name, endpoint in app.get_api_info()["named_endpoints"].items():
        parameters = endpoint["parameters"]
        required = [p["parameter_name"] for p in parameters if not p["parameter_has_default"]]
        yield f"{name} requires ({', '.join(required)})"
        for place, p in enumerate(parameters, 1):
            value = f" = {p['parameter_default']!r}" if p["parameter_has_default"] else ""
            yield f"{name} takes {p['parameter_name']}{value} at {place}"
            yield from (f"{name} {p['parameter_name']} may be {one}" for one in p["type"].get("enum", ()))
        for place, returned in enumerate(endpoint["returns"], 1):
            yield f"{name} gives {returned['component']} at {place}"


PARTS = {
    part.__name__: part
    for part in (names, results, commands, configs, presets, entry_points, metrics, endpoints)
}

if __name__ == "__main__":
    record = Path(__file__).with_name(api.__version__) / "surface.txt"
    record.parent.mkdir(exist_ok=True)
    sections = ["\n".join([f"[{name}]", *dict.fromkeys(part())]) for name, part in PARTS.items()]
    record.write_text("\n\n".join(sections) + "\n", encoding="utf-8")
