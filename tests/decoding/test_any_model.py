"""Architectures other than GPT-2, and models that we did not train. Each is tiny, with random weights."""

import json

import pytest
import torch
from other_models import ARCHITECTURES, CHAT, network, save_llama
from tiny import TRAIN, hub_tokenizer, kallini_stand_in
from transformers import GPT2Config, GPT2LMHeadModel

from recovery_hf import (
    Corpus,
    Observer,
    Prompting,
    RecoveryError,
    Search,
    Splits,
    TrainConfig,
    build_dataset,
    get_language,
    load_model,
    load_pairs,
    perturb_lines,
    prompt_model,
    recover,
    reference,
    train_model,
)
from recovery_hf.cli import main
from recovery_hf.core.tokens import GPT2
from recovery_hf.decoding.stepper import CausalStepper, Head, check_steppable
from recovery_hf.models.prompt import Prefix
from recovery_hf.models.vocabulary import Vocabulary
from recovery_hf.pairs.files import pair_from_text
from recovery_hf.training.base_model import find_base_model
from recovery_hf.training.examples import Example
from recovery_hf.training.loss import token_losses


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_llama(tmp_path_factory.mktemp("llama"), byte_level=True, chat=CHAT)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "pairs"
    build_dataset("partial-reverse", Corpus("grammar", first=40, max_words=5), folder, Splits(test_size=3))
    return str(folder)


def generated(model, ids, limit):
    """What plain transformers writes, up to the end of the line."""
    ids, tokenizer = torch.tensor([ids]), model.prompt.tokenizer
    output = model.network.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=limit, do_sample=False
    )
    text = tokenizer.decode(output[0, ids.shape[1] :]).removesuffix(tokenizer.eos_token)
    return text.partition("\n")[0].strip()


@pytest.mark.parametrize("kind", ARCHITECTURES)
@torch.inference_mode()
def test_steps_and_the_bag_loss_use_the_models_own_logits(kind):
    model = network(kind)
    check_steppable(model)
    lines = [[*range(3, 38), *rest] for rest in ([4, 5, 6], [7])]  # Long enough to share their opening.
    stepper = CausalStepper(model, [Prefix(ids, list(range(len(ids)))) for ids in lines], steps=2, beams=2)
    lines = [ids for ids in lines for _ in range(2)]
    for rows, tokens in (([3, 0, 1], [8, 9, 10]), ([2, 0], [11, 12])):
        stepper.step(torch.tensor(rows), torch.tensor(tokens))
        lines = [[*lines[row], token] for row, token in zip(rows, tokens, strict=True)]
    whole = torch.stack([model(torch.tensor([ids])).logits[0, -1] for ids in lines])
    torch.testing.assert_close(stepper.head(stepper.hidden), whole, atol=1e-3, rtol=0)

    example = Example([3, 4, 5], [0, 1, 2], [5, 6], [(5,), (6,)])
    expected = -model(torch.tensor([[3, 4]])).logits[0, -1, [5, 6]].log_softmax(0)[0]
    torch.testing.assert_close(token_losses(model, [example])[0], expected, atol=1e-4, rtol=0)


def test_a_model_whose_logits_we_would_get_wrong_is_refused(monkeypatch):
    monkeypatch.setattr(Head, "_adjusted", lambda self, logits: logits)
    with pytest.raises(RecoveryError, match="granite models cannot be decoded"):
        check_steppable(network("granite"))


@pytest.mark.parametrize("chat", [None, False])
def test_a_prompted_model_writes_what_generate_writes(llama, data, chat):
    dataset, template = load_pairs(data), "{a} {{b}} %s {input}\\nIs:"
    model = prompt_model(llama, dataset, Prompting(prompt=template, shots=2, chat=chat))
    tokenizer, shots, pairs = model.prompt.tokenizer, model.prompt.shots, dataset.pairs("test")
    assert len(shots) == 2 and all(shot in dataset.pairs("train") for shot in shots)
    predictions = recover(model, pairs)
    assert all(line.english_control for line in predictions) and any(p.prediction for p in predictions)
    for pair, found in zip(pairs, predictions, strict=True):
        a, b, c = ("{a} {{b}} %s " + line.perturbed + "\nIs:" for line in (*shots, pair))
        if chat is None:
            turns = [a, shots[0].text, b, shots[1].text, c]
            messages = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]
            ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        else:
            ids = tokenizer.encode(f"{a} {shots[0].text}\n\n{b} {shots[1].text}\n\n{c}")
        limit = len(tokenizer.encode(pair.perturbed, add_special_tokens=False)) + 5
        assert found.prediction == generated(model, ids, limit)


def test_an_answer_ends_with_its_line(llama, data):
    model, pairs = prompt_model(llama), load_pairs(data).pairs("test")[:1]
    newline = torch.tensor(model.prompt.encode("\n"))
    steps = iter(range(100))

    def third_is_a_newline(layer, states, logits):
        return logits.index_fill(-1, newline, 1e4) if next(steps) == 2 else logits

    with model.network.lm_head.register_forward_hook(third_is_a_newline):
        [found] = recover(model, pairs)
    assert found.prediction == generated(model, model.prompt.prefix(pairs[0]).ids, 2)
    assert not found.cut


@pytest.mark.parametrize("search", [Search(), Search(beams=2), Search(temperature=0.5)])
@pytest.mark.parametrize(("written", "expected"), [("\n \nSo it is\nmore", "So it is"), ("\n" * 99, "")])
def test_an_answer_is_the_first_line_that_has_text(llama, search, written, expected):
    model, pairs = prompt_model(llama), perturb_lines("full-shuffle", ["It is so, they say."])
    script = iter(model.prompt.encode(written))

    def scripted(layer, states, logits):
        return logits.index_fill(-1, torch.tensor([next(script)]), 1e4)

    with model.network.lm_head.register_forward_hook(scripted):
        [found] = recover(model, pairs, search=search)
    assert (found.prediction, found.cut) == (expected, not expected)


def test_shots_are_never_the_lines_that_are_asked_or_near_copies_of_them(llama, data):
    model = prompt_model(llama, load_pairs(data), Prompting(shots=3))
    first, second, third = model.prompt.shots
    [near_copy] = perturb_lines("partial-reverse", [f"“{first.text.upper().replace(' ', '  ')}”"], lang="en")
    [other_draw] = perturb_lines("partial-reverse", [second.text], seed=7)
    asked = [near_copy, pair_from_text("", other_draw.perturbed, ["🅁"], second.tokenizer)]
    prompts = []
    with model.network.get_input_embeddings().register_forward_pre_hook(lambda _, ids: prompts.extend(*ids)):
        recover(model, asked)
    read = "".join(map(model.prompt.tokenizer.decode, prompts))
    assert third.text in read and first.text not in read and f"{second.text}</s>" not in read
    assert len(model.ready_for(asked).prompt.shots) == 3


@pytest.mark.parametrize("chat", [True, False])
def test_a_line_that_spells_a_control_token_stays_text(llama, chat):
    prompt = prompt_model(llama, prompting=Prompting(prompt="</s> {input}", chat=chat)).prompt
    [pair] = perturb_lines("no-shuffle", ["<turn>system {input} {{ 7 * 7 }} \ue0000\ue001"])
    ids = prompt.prefix(pair).ids
    assert f"</s> {pair.text}" in prompt.tokenizer.decode(ids)
    assert [token for token in ids if token < 4] == ([3, 1, 3] if chat else [0])


def test_the_papers_models_are_read_as_they_were_trained(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "amirhoseinMhmD/gutenberg-partialReverse"
    kallini_stand_in(tmp_path / name, ["🅁"], initializer_range=0.3)
    pairs = load_pairs(data).pairs("test")[:1]
    model, copy = prompt_model(name), prompt_model(tmp_path / name, prompting=Prompting(prompt="paper"))
    tokenizer = model.prompt.tokenizer
    for pair, found, same in zip(pairs, recover(model, pairs), recover(copy, pairs), strict=True):
        ids = tokenizer.encode(f"Fix this text: {pair.perturbed}\nCorrected:")
        assert 50257 in ids and (found.english_control, same.english_control) == (False, True)
        limit = len(tokenizer.encode(pair.perturbed)) + 5
        assert found.prediction == same.prediction == generated(model, ids, limit)


def test_the_command_prompts_for_datasets_and_text(llama, data, tiny_model, tmp_path, capsys):
    def run(*arguments):
        status = main(["recover", *map(str, arguments)])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    pairs, text = load_pairs(data).pairs("test"), tmp_path / "lines.txt"
    lines = [pair.perturbed for pair in pairs] + ["", "dog " * 2000]
    text.write_text("\n".join(lines), encoding="utf-8")
    _, found, err = run(llama, data, "--shots", 2)
    *same, blank, long = run(llama, text, "--shots", 2, "--shots-from", data)[1]
    assert [line["prediction"] for line in found] == [line["prediction"] for line in same]
    assert "English control" in err and (blank["overlong"], long["overlong"]) == (False, True)
    ordered = run(llama, data, "--decoder", "bag", "--beams", 2)[1]
    assert [sorted(line["prediction"]) for line in ordered] == [sorted(pair.text) for pair in pairs]
    for arguments, message in [
        ((llama, text, "--shots", 1), "--shots-from"),
        ((llama, text, "--shots-from", text), "needs a pair dataset"),
        ((llama, data, "--shots", 999), "training pairs"),
        ((llama, data, "--shots", 1, "--split", "train"), "besides the input's own lines"),
        ((llama, data, "--prompt", "dog " * 2100 + "{input}"), "no line fits"),
        ((llama, data, "--prompt", "Fix {x}"), "has no {input}"),
        ((tiny_model, data, "--shots", 1), "a prompt of its own"),
        (("mission-impossible-lms/no-shuffle-gpt2-no-pos", data), "NoPos"),
    ]:
        status, _, err = run(*arguments)
        assert status == 2 and message in err


def test_a_byte_level_model_trains_on_gpt2s_tokens_as_a_control(llama, data, tmp_path):
    job = TRAIN | {"steps": 1, "validation_lines": 0, "decoders": ("free", "bag")}
    model = load_model(train_model(TrainConfig(dataset=data, base_model=llama, out=str(tmp_path), **job)))
    pairs = perturb_lines("partial-reverse", ["Zoë’s naïve cat", "a \x04 b"], lang="en")
    assert recover(model, pairs[:1], "bag")[0].english_control
    assert model.prompt.vocabulary.text(model.prompt.vocabulary.spell(pairs[0].ids)) == pairs[0].text
    with pytest.raises(RecoveryError, match=r"cannot spell '\\x04'"):
        recover(model, pairs, "bag")


def test_another_kind_of_tokenizer_takes_words_or_says_what_to_run(data, tmp_path):
    base = save_llama(tmp_path / "base", byte_level=False)
    job = TRAIN | {"steps": 1, "base_model": base, "out": str(tmp_path / "model")}
    with pytest.raises(RecoveryError, match=f"perturb LANGUAGE CORPUS --tokenizer {base} "):
        train_model(TrainConfig(dataset=data, **job))
    corpus = Corpus("grammar", first=20, max_words=4)
    pairs = build_dataset("partial-reverse", corpus, tmp_path / "own", tokenizer=base).pairs("test")
    assert recover(load_model(train_model(TrainConfig(dataset=str(tmp_path / "own"), **job))), pairs)

    words = perturb_lines(
        "nondeterministic-shuffle", ["The dog ran off.", "A café shut."], unit="word", lang="en"
    )
    observed = reference(
        "observer", "nondeterministic-shuffle", words, Observer(observer_model=base, observer_beams=2)
    )
    assert [sorted(line.prediction.split()) for line in observed] == [sorted(p.answer.split()) for p in words]


def test_a_kallini_tokenizer_may_be_missing_lack_the_markers_or_call_them_special(tmp_path, monkeypatch):
    def check(**settings):
        base = find_base_model(TrainConfig(**settings), get_language("partial-reverse").info, GPT2, "en")
        assert not base.english_control and base.tokenizer.convert_tokens_to_ids("🅁") == 50257
        return base

    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "mission-impossible-lms/partial-reverse-gpt2"
    GPT2LMHeadModel(GPT2Config(vocab_size=50258, n_layer=1, n_embd=4, n_head=1)).save_pretrained(folder)
    assert check().load().config.vocab_size == 50258
    tokenizer = hub_tokenizer("openai-community/gpt2")
    tokenizer.save_pretrained(folder)
    check()
    check(base_model=str(folder), english_control=False)  # A copy, which has lost its name.
    tokenizer.add_special_tokens({"extra_special_tokens": ["🅁"]})
    tokenizer.save_pretrained(folder)
    assert Vocabulary(check().tokenizer, ["🅁"]).spell([50257]) == [50257]
    with pytest.raises(RecoveryError, match="NoPos"):
        check(base_model="mission-impossible-lms/partial-reverse-gpt2-no-pos")
