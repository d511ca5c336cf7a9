"""Models on the Hub: their cards' code, and training from what the Hub serves."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest
import torch
from hub_reader import run_card
from huggingface_hub import ModelCard
from numpy.random import default_rng
from other_models import save_llama
from safetensors.torch import load_file
from tiny import PRETRAIN, TRAIN, kallini_stand_in, random_model, tiny_reorderer
from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel, pipeline

from recovery_hf import (
    Corpus,
    Estimation,
    ParserOptions,
    PretrainConfig,
    ScoreConfig,
    Splits,
    TrainConfig,
    build_dataset,
    get_language,
    load_model,
    load_pairs,
    load_reorderer,
    perturb_lines,
    pretrain_model,
    publish_dataset,
    publish_model,
    read_predictions,
    recover,
    train_model,
)
from recovery_hf.core.lang import find_lang
from recovery_hf.core.tokens import GPT2
from recovery_hf.hub.example import example_code, example_output
from recovery_hf.languages.base import Line
from recovery_hf.models.manifest import KIND
from recovery_hf.pairs.examples import EXAMPLE, example_pair
from recovery_hf.pairs.files import pair_from_text
from recovery_hf.pairs.perturb import line_pairs
from recovery_hf.runs.storage import write_manifest
from recovery_hf.training.loss import token_losses

SCORING = ScoreConfig(parser=None, resamples=100)
FEW = Splits(test_size=2, validation_share=0)
ONE_STEP = {"steps": 1, "warmup_steps": 0, "validation_lines": 0}
# Pieces that are prefixes of one another, repeated words, and bytes that are no characters alone.
LINES = ["A catalogue of cats, a cat!", "Zoë’s café"]


def card_of(hub, name, revision="main"):
    return ModelCard(hub.repos["model", name].files(revision)["README.md"].decode())


@pytest.mark.parametrize(
    ("objective", "answer_position", "trimmed"),
    [("standard", None, True), ("standard", 64, True), ("bag", 64, True), ("bag", None, False)],
)
def test_the_pipeline_gives_what_recover_gives(hub, tmp_path, objective, answer_position, trimmed):
    model, folder = random_model(objective=objective, answer_position=answer_position), tmp_path / "model"
    network, tokenizer = model.network, model.tokenizer
    if not trimmed:
        kallini_stand_in(folder, ["🅁"], initializer_range=0.3, n_positions=128)
        network, tokenizer = (
            GPT2LMHeadModel(GPT2Config.from_pretrained(folder)),
            AutoTokenizer.from_pretrained(folder),
        )
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    write_manifest(folder, KIND, {}, **model.facts() | {"unit": "subword"}, step=1)
    publish_model(folder, "me/model")
    card = card_of(hub, "me/model").text
    assert set(re.findall(r"^(?:from|import) (\w+)", card, re.M)) == {"numpy", "transformers"}
    pairs = perturb_lines("partial-reverse", LINES, lang="en")
    expected = [found.prediction for found in recover(load_model("me/model"), pairs)]
    restore = run_card(card)
    assert restore(pair.row for pair in pairs) == expected and all(expected)
    if objective == "bag":
        assert pairs[-1].units and "\ufffd" not in expected[-1]
    texts = [pair.perturbed for pair in pairs] + ["", "a 👩‍👩‍👧 🅁 <|endoftext|> ", "cat"]
    as_text = [pair_from_text("", text, ["🅁"], pairs[0].tokenizer) for text in texts]
    assert restore(texts) == [found.prediction for found in recover(load_model("me/model"), as_text)]
    with pytest.raises(ValueError, match="trust_remote_code"):
        pipeline("text-generation", "me/model")


def test_the_pipeline_refuses_what_it_cannot_answer(tiny_model, hub):
    restore = pipeline("text-generation", str(tiny_model), trust_remote_code=True)
    with pytest.raises(ValueError, match="text input must be"):
        pipeline("text-generation", restore.model, tokenizer=restore.tokenizer)
    lines = ["The dog 🅁. barks", "🅁 cat A"]
    assert restore(lines, batch_size=2, do_sample=False, max_new_tokens=99) == list(map(restore, lines))
    for line, options, reason in [
        ("cat " * 200, {}, "does not fit"),
        ("Fix this text:cat A\nCorrected:", {}, "no prompt"),
        ([{"role": "user", "content": "cat A"}], {}, "one perturbed line"),
        ({"perturbed_ids": [60_000, 5]}, {}, "cannot read"),
        ("cat A", {"do_sample": True}, "greedy"),
    ]:
        with pytest.raises(ValueError, match=reason):
            restore(line, **options)


@pytest.mark.parametrize(
    ("name", "lang", "shown"),
    [
        *[
            (name, "en", "The old dog")
            for name in ("no-reverse", "partial-reverse", "full-reverse", "full-shuffle")
        ],
        *[(f"{name}-shuffle", "en", "The old dog") for name in ("even-odd", "nondeterministic", "word")],
        *[
            (name, "en", "The old dog")
            for name in ("deterministic-local-shuffle-w4", "deterministic-shuffle-s21")
        ],
        ("head-final", "en", "made this from"),
        ("local-shuffle-w3", "de", "i // 3"),
        ("mallows-p50", "zu", "1 2 3"),
        ("head-final", "tr", "a random order stands in"),
        ("grammar-table", "en", "a random order stands in"),
    ],
)
def test_a_card_scrambles_its_sentence_as_the_language_does(tmp_path, name, lang, shown):
    model, language = random_model(name), get_language(name)
    manifest = {**model.facts(), "kind": KIND, "unit": "word" if name == "head-final" else "token"}
    manifest["origin"] |= {"synthetic": False}
    model.network.save_pretrained(tmp_path)
    model.tokenizer.save_pretrained(tmp_path)
    code = example_code(tmp_path, manifest, lang, '"me/model"')
    assert shown in code and (lang == "en") == (EXAMPLE in code)
    if lang == "en" and name != "grammar-table":
        printed = example_output(code, tmp_path, manifest, model.pipeline_config())
        assert printed.splitlines()[0].strip() == example_pair(language).perturbed.strip()
    elif lang == "de":
        sentence = json.loads(re.search(r"split\((.*)\)", code)[1])
        assert find_lang([sentence]) == "de"
        [pair] = line_pairs(language, Line(sentence, GPT2.encode(sentence)), [default_rng(5)])
        assert example_output(code, tmp_path, manifest, model.pipeline_config()).startswith(pair.perturbed)


def test_a_card_shows_a_line_that_the_language_changed(tmp_path, monkeypatch):
    lines = ["The dog sleeps in the old red barn.", "She wrote a letter."]
    pairs = perturb_lines(get_language("flip-obj", ParserOptions(parser="small")), lines)
    monkeypatch.setattr("recovery_hf.hub.example.stored_predictions", lambda _: [(1, "test", "bag")])
    tested = [SimpleNamespace(pair=pair) for pair in pairs]
    monkeypatch.setattr("recovery_hf.hub.example.read_predictions", lambda _: tested)
    manifest = {**random_model("flip-obj").facts(), "kind": KIND, "origin": {"synthetic": True}}
    assert "She a letter wrote ." in example_code(tmp_path, manifest, "en", '"me/model"')


@pytest.mark.parametrize(
    ("unit", "tokenizer", "objective", "line"),
    [
        ("word", "bpe-400", "bag", "Рыбак чинит {} старых сетей."),
        ("character", None, "standard", "I see {}."),
    ],
)
def test_words_and_characters_come_back_from_the_hub(
    hub, tmp_path, monkeypatch, unit, tokenizer, objective, line
):
    (tmp_path / "lines.txt").write_text("\n".join(map(line.format, range(30))), "utf-8")
    pairs, base, model = (str(tmp_path / name) for name in ("pairs", "base", "model"))
    build_dataset("partial-reverse", tmp_path / "lines.txt", pairs, FEW, unit=unit, tokenizer=tokenizer)
    pretrain_model(PretrainConfig(dataset=pairs, out=base, **PRETRAIN | {"steps": 0}))
    train_model(
        TrainConfig(dataset=pairs, base_model=base, out=model, objective=objective, **TRAIN | ONE_STEP)
    )
    publish_dataset([pairs], "me/units", scoring=SCORING)
    publish_model(model, "me/units-model", scoring=SCORING)
    card = card_of(hub, "me/units-model").text
    assert f"moves whole {unit}s" in card
    assert card_of(hub, "me/units-model").data.language == ["ru" if unit == "word" else "en"]
    for source, load in (("me/units", load_pairs), ("me/units-model", load_model)):
        monkeypatch.setenv("RECOVERY_HF_CACHE", str(tmp_path / source))
        assert tokenizer_file(load(source)) or not tokenizer
    test = load_pairs("me/units").pairs("test")
    restore = run_card(card)
    expected = [found.prediction for found in recover(load_model("me/units-model"), test)]
    assert restore(pair.perturbed for pair in test) == expected and all(expected)
    assert restore(pair.row for pair in test) == expected and (EXAMPLE in card) == (unit == "character")


@pytest.mark.parametrize(
    ("unit", "tokenizer", "objective"), [("token", None, "bag"), ("word", "bpe-300", "standard")]
)
def test_the_pipeline_spells_the_pairs_for_another_tokenizer(hub, tmp_path, unit, tokenizer, objective):
    pairs, model, base = (
        str(tmp_path / "pairs"),
        tmp_path / "model",
        save_llama(tmp_path / "base", byte_level=True),
    )
    corpus = Corpus("grammar", first=30, max_words=6)
    test = build_dataset("partial-reverse", corpus, pairs, FEW, unit=unit, tokenizer=tokenizer).pairs("test")
    job = TRAIN | ONE_STEP | {"objective": objective}
    train_model(TrainConfig(dataset=pairs, base_model=base, out=str(model), **job))
    publish_model(model, "me/llama", scoring=ScoreConfig(("exact_match",), resamples=100))
    card = card_of(hub, "me/llama").text
    assert "English control" in card and "LoRA" not in card
    found = run_card(card)(pair.row for pair in test)
    assert found == [line.prediction for line in recover(load_model("me/llama"), test)] and all(found)


@pytest.mark.parametrize(
    ("architecture", "objective"), [("llama", "standard"), ("llama", "bag"), ("mamba", "bag")]
)
def test_a_local_model_of_another_architecture_has_its_pipeline(hub, tmp_path, architecture, objective):
    pairs, base, model = (str(tmp_path / name) for name in ("pairs", "base", "model"))
    test = build_dataset("full-shuffle", Corpus("grammar", first=30, max_words=6), pairs, FEW).pairs("test")
    recipe = PRETRAIN | {"steps": 0, "architecture": architecture}
    recipe["architecture_settings"] = {architecture: {"initializer_range": 0.5}}
    pretrain_model(PretrainConfig(dataset=pairs, out=base, **recipe))
    job = TRAIN | ONE_STEP | {"objective": objective, "aligned_positions": True}
    train_model(TrainConfig(dataset=pairs, base_model=base, out=model, **job))
    answers = pipeline("text-generation", model, trust_remote_code=True)([pair.row for pair in test])
    expected = [line.prediction for line in recover(load_model(model), test)]
    assert [answer["generated_text"] for [answer] in answers] == expected and all(expected)


def test_a_lora_model_decodes_and_is_published_with_its_adapter(hub, tmp_path):
    pairs = tmp_path / "pairs"
    build_dataset("partial-reverse", Corpus("grammar", first=30, max_words=6), pairs, FEW)
    base, out = save_llama(tmp_path / "base", byte_level=True), tmp_path / "model"
    job = TRAIN | {"steps": 3, "learning_rate": 0.05, "decoders": ("free", "bag"), "lora": {"r": 2}}
    train_model(TrainConfig(dataset=str(pairs), base_model=base, out=str(out), **job))
    publish_model(out, "me/lora", scoring=ScoreConfig(("exact_match",), resamples=100))
    files = hub.repos["model", "me/lora"].files()
    assert {"model.safetensors", "adapter/adapter_config.json", "adapter/adapter_model.safetensors"} <= {
        *files
    }
    assert not [name for name, content in files.items() if str(tmp_path).encode() in content]
    assert "LoRA" in card_of(hub, "me/lora").text and "LoRA" in (out / "README.md").read_text("utf-8")
    for decoder in ("free", "bag"):
        stored = read_predictions(out / f"predictions/test.{decoder}.3.jsonl")
        assert recover(load_model("me/lora"), [line.pair for line in stored], decoder) == stored
    stored = read_predictions(out / "predictions/test.free.3.jsonl")
    restore = run_card(card_of(hub, "me/lora").text)
    assert restore(line.pair.row for line in stored) == [line.prediction for line in stored]


def tokenizer_file(loaded):
    files = getattr(loaded, "line_tokenizer", loaded.tokenizer).files
    return files and all(file.is_file() for file in files.values())


@pytest.fixture(scope="module", params=["standard", "bag"])
def reorderer(request, tmp_path_factory):
    return tiny_reorderer(tmp_path_factory.mktemp("reorderer"), request.param)


def test_a_reordering_model(reorderer, hub):
    # A process loads each id once, so the two models need two ids.
    name = f"me/{reorderer.parent.name}"
    publish_model(reorderer, name)
    files = hub.repos["model", name].files()
    assert not [file for file, content in files.items() if str(reorderer.parent).encode() in content]
    objective = json.loads(files["recovery.json"])["objective"]
    settings = Estimation(
        prior=str(reorderer.with_name("t5")), decoder="bag" if objective == "bag" else "free", beams=1
    )
    published, local = (load_reorderer(source, settings) for source in (name, reorderer))
    assert published.reorder("The dog barks.") == local.reorder("The dog barks.")
    scrambled = "catalogue the cat of cats. A"
    [ours] = published.reconstruct([scrambled])
    assert run_card(card_of(hub, name).text)([scrambled]) == [ours] and len(ours.split()) >= 5


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    return kallini_stand_in(tmp_path_factory.mktemp("kallini"), ["🅁"])


def test_training_from_a_hub_dataset_and_a_kallini_id(stand_in, hub, publish, tmp_path):
    other, own = tmp_path / "local-shuffle-w3", tmp_path / "partial-reverse"
    for folder in (other, own):
        build_dataset(folder.name, Corpus("grammar", first=30, max_words=6), folder, FEW)
    publish_dataset([other, own], "me/pairs", scoring=SCORING)
    revision = hub.repos["dataset", "me/pairs"].sha("main")
    publish_dataset(other, "me/pairs", config="grammar_partial-reverse", scoring=SCORING)
    kallini = "mission-impossible-lms/partial-reverse-gpt2"
    early = kallini_stand_in(tmp_path / "early", ["🅁"], n_layer=1)
    hub.add("model", kallini, stand_in)
    hub.add("model", kallini, early, "checkpoint-100")
    job = TRAIN | ONE_STEP | {"save_every": 1, "learning_rate": 0, "keep_checkpoints": 1}
    job |= {"dataset": "me/pairs", "dataset_config": "grammar_partial-reverse", "dataset_revision": revision}
    for base, base_revision, steps in ((early, "checkpoint-100", 1), (stand_in, None, 2)):
        config = TrainConfig(
            **job | {"steps": steps}, base_revision=base_revision, out=str(tmp_path / f"from-{base.name}")
        )
        out = train_model(config)
        before, after = (load_file(folder / "model.safetensors") for folder in (base, out))
        assert before.keys() == after.keys() and all(before[key].equal(after[key]) for key in before)
        manifest = json.loads((out / "recovery.json").read_text("utf-8"))
        assert manifest["settings"]["dataset"] == load_pairs(own).fingerprint
        assert not manifest["origin"]["english_control"]

    flags = "--metrics", "exact_match", "--resamples", "100"
    assert publish("model", out, "me/tuned", *flags)[0] == 0
    card = card_of(hub, "me/tuned").data
    assert (card.base_model, card.datasets) == (kallini, ["me/pairs"])
    assert [result.metric_config for result in card.eval_results] == ["free", "copy"]
    assert 'revision="checkpoint-1"' in card_of(hub, "me/tuned", "checkpoint-1").text
    assert card.pipeline_tag == "text-generation" and "2401.06416" in card_of(hub, "me/tuned").text


def test_a_card_counts_the_tokens_that_the_model_read(hub, tmp_path, monkeypatch):
    def counting(network, examples, *others, **options):
        if torch.is_grad_enabled():
            read.extend(len(example.ids) for example in examples)
        return token_losses(network, examples, *others, **options)

    read, (pairs, base, model) = [], (str(tmp_path / name) for name in ("pairs", "base", "model"))
    monkeypatch.setattr("recovery_hf.training.trainer.token_losses", counting)
    build_dataset("full-shuffle", Corpus("grammar", first=60, max_words=6), pairs, FEW)
    pretrain_model(PretrainConfig(dataset=pairs, out=base, **PRETRAIN | {"steps": 1}))
    publish_model(base, "me/base")
    assert f"read\n{sum(read):,} tokens" in card_of(hub, "me/base").text
    read.clear()
    train_model(TrainConfig(dataset=pairs, base_model=base, out=model, **TRAIN | ONE_STEP | {"steps": 2}))
    publish_model(model, "me/model", scoring=ScoreConfig(("exact_match",), resamples=100))
    assert f"read {sum(read):,} tokens" in card_of(hub, "me/model").text


def test_nothing_private_leaves_and_no_other_training_stays(tiny_model, hub, publish, tmp_path):
    flags = "--metrics", "exact_match", "--resamples", "100"
    publish("model", tiny_model, "me/model", *flags)
    folder = shutil.copytree(tiny_model, tmp_path / "model", ignore=shutil.ignore_patterns("checkpoints"))
    assert publish("model", folder, "me/model", *flags)[0] == 0
    lines = [p.pair.text for p in read_predictions(folder / "predictions/test.free.20.jsonl")]
    assert any(line in card_of(hub, "me/model").text for line in lines)

    manifest = json.loads((folder / "recovery.json").read_text("utf-8"))
    manifest["origin"] |= {"synthetic": False, "corpus": "https://ann:SECRET@example.org/a.txt?key=SECRET"}
    paths = ["/home/SECRET/a", "~/SECRET/a", "../SECRET/a", "C:\\SECRET\\a"]
    manifest["settings"]["sft"] = {"hub_token": "hf_SECRET", "paths": paths}
    (folder / "recovery.json").write_text(json.dumps(manifest))
    status, printed = publish("model", folder, "me/model", *flags)
    assert status == 2 and "checkpoint-10 of another training" in printed
    assert publish("model", folder, "me/other", *flags)[0] == 0
    assert not any(line in card_of(hub, "me/other").text for line in lines)
    assert not [
        name for name, content in hub.repos["model", "me/other"].files().items() if b"SECRET" in content
    ]
