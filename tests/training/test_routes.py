"""The general route, SFTTrainer as it comes, against GPT-2's fast path; and models that only it can train."""

import json
import shutil

import pytest
import torch
from datasets import Dataset
from tiny import PRETRAIN, random_model
from tokenizers import ByteLevelBPETokenizer
from transformers import (
    AutoTokenizer,
    LlamaConfig,
    LlamaForCausalLM,
    PreTrainedTokenizerFast,
    TrainerCallback,
)
from trl import SFTTrainer

from recovery_hf import (
    Corpus,
    PretrainConfig,
    RecoveryError,
    Splits,
    TrainConfig,
    build_dataset,
    get_language,
    load_model,
    load_pairs,
    perturb_lines,
    pretrain_model,
    read_predictions,
    recover,
    reference,
    train_model,
)
from recovery_hf.core.tokens import END, LINE_TOKENIZER
from recovery_hf.corpora.grammar import sentences
from recovery_hf.models.vocabulary import add_markers
from recovery_hf.training import gpt2, loss, trainer
from recovery_hf.training.config import Finetuning
from recovery_hf.training.examples import Examples
from recovery_hf.training.schedule import shuffled

PAIRS = perturb_lines(get_language("partial-reverse"), ["Go.", *sorted(sentences(30), key=len)[:21:3]])


class Gradients(TrainerCallback):
    def on_pre_optimizer_step(self, args, state, control, model, **others):
        self.found = torch.cat([weight.grad.flatten() for weight in model.parameters()])


def one_step(folder, objective, smoothing, answer_position):
    model = random_model(objective=objective, answer_position=answer_position, positions=256)
    for module in model.network.modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0.0
    examples = Examples(Dataset.from_list([pair.row for pair in PAIRS]), model.prompt, objective)
    recipe = Finetuning(steps=1, batch_size=8, micro_batch_size=3, max_grad_norm=0)
    training = trainer.Training("", model.network, model.tokenizer, recipe, 0, shuffled(8, 8, 0), folder)
    made, gradients = trainer.causal_trainer(training, examples, smoothing, objective == "bag"), Gradients()
    made.add_callback(gradients)
    return type(made), made.train().training_loss, gradients.found


@pytest.mark.parametrize(
    ("objective", "smoothing", "answer_position"),
    [("standard", 0.0, None), ("standard", 0.1, 128), ("bag", 0.1, 128)],
)
def test_the_general_route_gives_the_fast_paths_loss_and_gradients(
    tmp_path, monkeypatch, objective, smoothing, answer_position
):
    fast, fast_loss, fast_gradients = one_step(tmp_path, objective, smoothing, answer_position)
    for module in (trainer, loss):
        monkeypatch.setattr(module, "has_fast_path", lambda network: False)
    monkeypatch.delattr(gpt2, "scored_states")
    general, general_loss, gradients = one_step(tmp_path, objective, smoothing, answer_position)
    assert fast.compute_loss is not SFTTrainer.compute_loss and issubclass(general, SFTTrainer)
    assert (general.compute_loss is SFTTrainer.compute_loss) == (objective == "standard")
    assert general_loss == pytest.approx(fast_loss, rel=1e-5)
    assert (gradients - fast_gradients).norm() < 1e-4 * fast_gradients.norm()


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """A folder with a tokenizer of 400 tokens, and a dataset of its ids."""
    folder = tmp_path_factory.mktemp("other")
    backend = ByteLevelBPETokenizer()
    backend.train_from_iterator(sentences(200), 400, special_tokens=[END], show_progress=False)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer, eos_token=END)
    tokenizer.save_pretrained(folder / "bpe")
    corpus, splits = Corpus("grammar", first=10, max_words=5), Splits(test_size=2, validation_share=0)
    build_dataset("partial-reverse", corpus, folder / "pairs", splits, tokenizer=str(folder / "bpe"))
    return folder


def test_a_dataset_carries_its_tokenizer_to_the_references(other):
    pairs, language = load_pairs(other / "pairs").pairs("test"), get_language("partial-reverse")
    assert all(
        max(pair.perturbed_ids) == 400 and pair.tokenizer.decode(pair.ids) == pair.text for pair in pairs
    )
    assert [line.prediction for line in reference("inverse", language, pairs)] == [p.text for p in pairs]
    assert [line.prediction for line in reference("copy", language, pairs)] == [
        pair.perturbed.replace(" 🅁", "").replace("🅁", "") for pair in pairs
    ]
    with pytest.raises(RecoveryError, match="reads tokens of openai-community/gpt2"):
        recover(random_model(), pairs)


def test_a_base_model_is_pretrained_with_its_datasets_tokenizer(other, tmp_path):
    recipe = PRETRAIN | {"vocabulary": None, "steps": 0}
    base = pretrain_model(PretrainConfig(dataset=str(other / "pairs"), out=str(tmp_path), **recipe))
    assert json.loads((base / "config.json").read_text())["vocab_size"] == 401
    assert (base / LINE_TOKENIZER).read_bytes() == (other / "pairs" / LINE_TOKENIZER).read_bytes()


@pytest.mark.parametrize("objective", ["standard", "bag"])
def test_a_llama_with_another_tokenizer_learns_its_lines(other, tmp_path, objective):
    tokenizer = AutoTokenizer.from_pretrained(other / "bpe")
    add_markers(tokenizer, ["🅁"])
    torch.manual_seed(0)
    size = {"hidden_size": 48, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=401, **size)).save_pretrained(tmp_path / "base")
    tokenizer.save_pretrained(tmp_path / "base")
    places = {
        "dataset": str(other / "pairs"),
        "base_model": str(tmp_path / "base"),
        "out": str(tmp_path / "run"),
    }
    recipe = {"steps": 40, "batch_size": 8, "learning_rate": 2e-2, "warmup_steps": 2, "label_smoothing": 0}
    out = train_model(TrainConfig(**places, **recipe, optimizer="muon", objective=objective))
    learned = recover(load_model(out), load_pairs(other / "pairs").pairs("train"))
    assert sum(line.prediction == line.pair.text for line in learned) > 0.7 * len(learned)
    [stored] = (out / "predictions").glob("test.*")
    assert read_predictions(stored)[0].pair.tokenizer == learned[0].pair.tokenizer


def test_a_model_reads_the_prompt_that_its_manifest_names(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    manifest = json.loads((folder / "recovery.json").read_text())
    manifest["prompt"] |= {"before": "Mend:", "after": " is"}
    (folder / "recovery.json").write_text(json.dumps(manifest))
    prompt = load_model(folder).prompt
    assert prompt.vocabulary.text(prompt.prefix(PAIRS[0].ids).ids) == "Mend:Go. is"
