"""A parser in benepar's release format, on a T5 as benepar_en3 is, that has learnt a few trees by heart."""

import string
from types import SimpleNamespace

import torch
from benepar.nkutil import HParams
from benepar.parse_chart import ChartParser
from nltk import Tree
from transformers import T5Config, T5Tokenizer

from recovery_hf.languages.constituents import _special_tokens_restored

TREES = [
    "(S (NP (X The) (X old) (X dog))"
    " (VP (X saw) (NP (X a) (X cat)) (PP (X in) (NP (X the) (X barn)))) (X .))",
    "(S (NP (X Birds)) (VP (X want) (S (VP (X to) (VP (X fly) (X south))))) (X .))",
    "(S (NP (X She)) (VP (X tried) (S (VP (X singing)))) (X .))",
]
LABELS = {"": 0, "NP": 1, "PP": 2, "S": 3, "S::VP": 4, "VP": 5}
HPARAMS = {
    **{"d_model": 32, "d_label_hidden": 32, "use_chars_lstm": False, "use_pretrained": True},
    **{"use_encoder": False, "predict_tags": False, "force_root_constituent": True},
}


def build(folder):
    torch.manual_seed(0)
    trees = [Tree("TOP", [Tree.fromstring(tree)]) for tree in TREES]
    pieces = [
        *sorted({"▁" + word for tree in trees for word in tree.leaves()}),
        "▁",
        *string.ascii_letters,
        ".",
    ]
    vocabulary = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *((piece, -1.0) for piece in pieces)]
    T5Tokenizer(vocab=vocabulary, extra_ids=0, model_max_length=64).save_pretrained(folder)
    config = T5Config(vocab_size=len(vocabulary), d_model=32, d_kv=8, d_ff=32, num_layers=1, num_heads=2)
    config.save_pretrained(folder)
    with _special_tokens_restored():
        parser = ChartParser({}, LABELS, None, HParams(**HPARAMS), pretrained_model_path=folder).eval()
    examples = [
        SimpleNamespace(words=t.leaves(), space_after=[w != "." for w in t.leaves()[1:]] + [False], tree=t)
        for t in trees
    ]
    ((_, batch),) = parser.encode_and_collate_subbatches(examples, 1000)
    optimizer = torch.optim.Adam(parser.parameters(), 0.01)
    for _ in range(300):
        loss = parser.compute_loss(batch)
        if loss < 1e-3:
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    config.benepar = parser.config
    config.save_pretrained(folder)
    torch.save(parser.state_dict(), folder / "benepar_model.bin")
    return folder
