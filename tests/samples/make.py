"""Store a small folder of each kind in the present format: `python tests/samples/make.py`.

Reports are left out, since they are rebuilt from the rest.
"""

import shutil
import string
from contextlib import chdir
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers
import yaml
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from recovery_hf.cli import main
from recovery_hf.runs.storage import FORMAT_VERSION

STUDY = {
    "preset": "quickstart",
    "corpora": [{"source": "grammar", "first": 30, "max_words": 8}],
    "languages": ["partial-reverse"],
    "test_size": 4,
    "pretrain": {"layers": 1, "width": 8, "heads": 1, "positions": 128, "vocabulary": 300, "steps": 2},
    "train": {"steps": 2, "save_every": 2, "batch_size": 4, "validation_lines": 2},
    "scoring": {"metrics": ["exact_match", "bleu", "f1", "adl"], "resamples": 100},
}
REDUNDANCY = {
    "preset": "quickstart",
    "corpus": {"first": 30},
    "training": {"base_model": "t5", "steps": 2},
    "estimation": {"prior": "t5"},
    "classifier": "t5",
    "validation_sentences": 2,
    "grammar_sentences": 4,
    "regression": {"chains": 2, "warmup": 20, "draws": 20},
    "tasks": ["toy-roles"],
}
# Words, a trained tokenizer and gold trees.
WORDS = STUDY | {
    "corpora": ["gold.conllu"],
    "languages": ["head-final"],
    "tokenizer": "bpe-300",
    "pretrain": STUDY["pretrain"] | {"steps": 0},
    "train": STUDY["train"] | {"decoders": ["bag"]},
    "scoring": {"resamples": 100},
}
LEFT_OUT = shutil.ignore_patterns(".*", "report.html", "figures", "tables")


def save_t5(folder):
    pieces = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *".,?"]
    inner = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2))
    inner.pre_tokenizer = pre_tokenizers.Metaspace()
    inner.post_processor = processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [("</s>", 1)])
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=inner, **special).save_pretrained(folder)
    torch.manual_seed(0)
    size = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=len(pieces), decoder_start_token_id=0, **size)
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)


def save_treebank(path):
    row = "{}\t{}\t_\t_\t_\t_\t{}\t{}\t_\t_\n".format
    blocks = (
        row(1, who, 2, "nsubj") + row(2, verb, 0, "root") + row(3, what, 2, "obj")
        for who, verb, what in product(("Мама", "Ёжик"), ("моет", "ищет"), ("раму", "стол", "окно", "дом"))
    )
    Path(path).write_text("\n".join(blocks) + "\n", encoding="utf-8")


if __name__ == "__main__":
    samples = Path(__file__).resolve().parent / f"format-{FORMAT_VERSION}"
    with TemporaryDirectory() as scratch, chdir(scratch):
        save_t5("t5")
        save_treebank("gold.conllu")
        for name, settings in {"study": STUDY, "words": WORDS, "redundancy": REDUNDANCY}.items():
            command = "redundancy" if name == "redundancy" else "study"
            Path("settings.yaml").write_text(yaml.safe_dump(settings))
            assert main([command, "settings.yaml", "--out", name]) == 0
            shutil.copytree(name, samples / name, ignore=LEFT_OUT)
