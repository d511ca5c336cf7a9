"""Each search against a slow and obvious one."""

from collections import Counter
from dataclasses import replace
from itertools import permutations, product

import pytest
import torch
from tiny import kallini_stand_in, random_model
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

from recovery_hf import Pair, RecoveryError, Search, get_language, perturb_lines, recover, reference
from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.grammar import sentences
from recovery_hf.decoding.config import Observer
from recovery_hf.decoding.search import free_search, order_search
from recovery_hf.models.prompt import Prefix, Template
from recovery_hf.training.loss import line_bits

EOS = 50256
PAIRS = perturb_lines(
    get_language("partial-reverse"), ["Go", "The dog saw the the dog", *sorted(sentences(40), key=len)[:9:3]]
)


def texts(predictions):
    return [line.prediction for line in predictions]


@pytest.fixture(scope="module")
def model():
    model = random_model(positions=256)
    # Makes EOS likely enough that lines end at different steps.
    model.network.transformer.wte.weight.data[model.prompt.vocabulary.eos] *= 2.5
    return model


@pytest.fixture(scope="module")
def observer(tmp_path_factory):
    return str(
        kallini_stand_in(tmp_path_factory.mktemp("lm"), initializer_range=0.5, n_positions=32, n_embd=8)
    )


@pytest.mark.parametrize("answer_position", [None, 128])
def test_greedy_decoding_is_that_of_generate(model, answer_position):
    model = replace(model, template=Template(answer_position=answer_position))
    predictions, vocabulary = recover(model, PAIRS), model.prompt.vocabulary
    assert {line.cut for line in predictions} == {True, False}
    for line in predictions:
        prefix = model.prompt.prefix(line.pair.perturbed_ids)
        ids = torch.tensor([prefix.ids])
        written = model.network.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            position_ids=torch.tensor([prefix.positions]),
            max_new_tokens=len(vocabulary.spell(line.pair.perturbed_ids)) + 5,
            pad_token_id=vocabulary.eos,
        )[0, ids.shape[1] :]
        assert line.prediction == vocabulary.text(written.tolist()).removesuffix("<|endoftext|>")


@pytest.mark.parametrize(
    ("decoder", "search"),
    [
        ("free", Search()),
        ("free", Search(beams=3)),
        ("free", Search(temperature=0.8)),
        ("bag", Search()),
        ("bag", Search(beams=4)),
    ],
)
def test_results_do_not_depend_on_batch_size_or_line_order(model, decoder, search):
    together = recover(model, PAIRS, decoder, search)
    assert recover(model, PAIRS, decoder, replace(search, decode_batch_size=1)) == together
    assert recover(model, PAIRS[::-1], decoder, replace(search, decode_batch_size=4))[::-1] == together


def test_sampling_follows_the_tempered_distribution(model):
    prefix = model.prompt.prefix(PAIRS[1].perturbed_ids)
    expected = (model.network(torch.tensor([prefix.ids])).logits[0, -1] / 0.5).softmax(-1)
    draws = Counter(
        free_search(model.network, [prefix], [1], [-1], Search(temperature=0.5, seed=seed))[0].ids[0]
        for seed in range(200)
    )
    assert len(draws) > 3
    assert max(abs(count / 200 - expected[token].item()) for token, count in draws.items()) < 0.08


def test_a_full_beam_finds_the_likeliest_free_answer():
    torch.manual_seed(0)
    network = GPT2LMHeadModel(
        GPT2Config(vocab_size=4, n_embd=8, n_layer=1, n_head=1, initializer_range=1.0)
    ).eval()
    prefixes = [Prefix(list(ids), [0, 1]) for ids in product(range(3), repeat=2)]
    answers = [[*body, 3] for length in range(4) for body in product(range(3), repeat=length)]
    found = free_search(network, prefixes, [4] * len(prefixes), [3], Search(beams=108))
    best = [max(answers, key=lambda a: log_probability(network, prefix.ids, a))[:-1] for prefix in prefixes]
    assert [answer.ids for answer in found] == best and len({len(answer) for answer in best}) > 1


@torch.no_grad()
def log_probability(network, context, ids):
    scores = network(torch.tensor([context + ids])).logits[0, len(context) - 1 : -1].log_softmax(-1)
    return scores[range(len(ids)), ids].sum().item()


@pytest.mark.parametrize("beams", [1, 3])
def test_bag_output_is_an_order_of_the_inputs_whole_tokens(model, beams):
    vocabulary = model.prompt.vocabulary
    lines = [
        [vocabulary.pieces(token) for token in GPT2.without_markers(pair.perturbed_ids)] for pair in PAIRS
    ]
    prefixes = [model.prompt.prefix(pair.perturbed_ids) for pair in PAIRS]
    orders = order_search(
        model.network,
        prefixes,
        [[line] for line in lines],
        Search(beams=beams, decode_batch_size=4),
        renormalise=True,
    )

    assert any(len(token) > 1 for line in lines for token in line)
    assert list(map(sorted, orders)) == list(map(sorted, lines)) and orders != lines


def test_a_wide_bag_beam_agrees_with_brute_force():
    model = random_model("nondeterministic-shuffle", "bag")
    pairs = perturb_lines(
        get_language("nondeterministic-shuffle"), ["the the dog dog today", "Anna walks to town.", "A cat"]
    )
    for line in recover(model, pairs, search=Search(beams=200)):
        orders = sorted(set(permutations(line.pair.ids)))
        bits = line_bits(model, [replace(line.pair, ids=list(order)) for order in orders])
        assert line.prediction == GPT2.decode(orders[bits.index(min(bits))])


def test_bag_decoding_never_runs_the_output_layer(model):
    hook = model.network.lm_head.register_forward_hook(lambda *_: pytest.fail("the output layer ran"))
    try:
        assert all(texts(recover(model, PAIRS, "bag")))
    finally:
        hook.remove()


@pytest.mark.parametrize(("name", "window"), [("local-shuffle-w3", 3), ("nondeterministic-shuffle", 9)])
def test_a_wide_observer_beam_agrees_with_brute_force(observer, name, window):
    language, network = get_language(name), AutoModelForCausalLM.from_pretrained(observer)
    pairs = perturb_lines(language, ["He had had enough", "Two dogs bark", "so it is it"])
    settings = Observer(observer_model=observer, observer_beams=24)
    predictions = reference("observer", language, pairs, settings)
    assert [reference("observer", language, [pair], settings)[0] for pair in pairs] == predictions
    for line in predictions:
        ids = line.pair.perturbed_ids
        windows = [set(permutations(ids[start : start + window])) for start in range(0, len(ids), window)]
        sources = [[token for block in blocks for token in block] for blocks in product(*windows)]
        assert line.prediction == GPT2.decode(
            max(sources, key=lambda s: log_probability(network, [EOS], s + GPT2.encode("\n")))
        )


def test_the_observer_flags_a_line_that_its_model_cannot_hold(observer):
    language = get_language("local-shuffle-w3")
    [line] = reference(
        "observer", language, perturb_lines(language, ["a b c " * 20]), Observer(observer_model=observer)
    )
    assert line.overlong and line.prediction == ""


@pytest.mark.parametrize("system", ["inverse", "observer"])
def test_an_invertible_language_comes_back_whole(observer, system):
    language = get_language("partial-reverse")
    lines = ["Fix this text: 🅁 <|endoftext|>\nCorrected: né 語", *sentences(3)]
    pairs = perturb_lines(language, lines)
    assert texts(reference(system, language, pairs, Observer(observer_model=observer))) == lines


@pytest.mark.parametrize(("system", "name"), [("inverse", "local-shuffle-w3"), ("observer", "word-hop")])
def test_a_system_that_does_not_apply_says_so(system, name):
    with pytest.raises(RecoveryError, match=f"`{system}` does not apply to {name}"):
        reference(system, get_language(name), PAIRS)


def test_bag_is_refused_where_ids_are_not_permuted_and_foreign_markers_everywhere():
    model = random_model("word-shuffle")
    with pytest.raises(RecoveryError, match="`bag` does not apply to word-shuffle"):
        recover(model, [Pair("a", "a", [64], [64])], "bag")
    with pytest.raises(RecoveryError, match="marker"):
        recover(model, PAIRS)
