"""The layout of a help page: a short usage line, then the few flags that most people need."""

import argparse

RULE = "A rule that perturbs text, such as local-shuffle-w3. `recovery-hf languages` lists them."
CORPUS = "A file, a folder, a URL, a Hub dataset's id, `grammar` (synthetic text), or - for standard input."
EVERYDAY = {
    "unscramble": "--file --best --model --beams",
    "study": "--corpus --languages --out --seeds --dry-run --set",
    "show": "--model --seed --unit",
    "perturb": "--out --unit --seed --first",
    "damage": "--unit --first --json",
    "import-pairs": "--out --test-file",
    "pretrain": "--dataset --out --steps --architecture",
    "train": "--dataset --base-model --out --steps",
    "recover": "--decoder --split --out --beams",
    "score": "--references --inputs --metrics --json",
    "minimal-pairs": "--language --json",
    "surprisal": "--language --first",
    "redundancy": "--classifier --column --label --reordering-model --items --out --dry-run",
    "train-classifier": "--task --out --base-model --epochs",
    "train-reorderer": "--dataset --out --base-model --epochs",
    "publish study": "--dry-run --public --source --license",
    "publish dataset": "--dry-run --public --source --license",
    "publish model": "--dry-run --public --license",
    "publish metrics": "--dry-run --public",
    "publish demo": "--dry-run --public --study",
    "demo": "--port",
}


def arrange_help(parser: argparse.ArgumentParser, command: str) -> None:
    """argparse lists flags as they were added, and has no public way to move them."""
    if command not in EVERYDAY:
        return
    actions = [parser._option_string_actions[flag] for flag in EVERYDAY[command].split()]
    for group in parser._action_groups:
        group._group_actions[:] = [action for action in group._group_actions if action not in actions]
    everyday = parser.add_argument_group("everyday options")
    everyday._group_actions.extend(actions)
    parser._action_groups.remove(everyday)
    parser._action_groups.insert(1, everyday)
    parser._optionals.title = "other options"

    needed = [action for action in parser._actions if action.required or not action.option_strings]
    usage = argparse.HelpFormatter("", width=1000)
    usage.add_usage(None, needed, [], prefix="")
    parser.usage = f"%(prog)s {usage.format_help().strip()} [options]"
