"""The packed loss against the model's own forward pass on one padded-free line at a time."""

from itertools import permutations

import pytest
import torch
from tiny import random_model

from recovery_hf import Pair, get_language, perturb_lines
from recovery_hf.core.batching import like_lengths
from recovery_hf.core.tokens import GPT2
from recovery_hf.corpora.grammar import sentences
from recovery_hf.models.prompt import Prompt
from recovery_hf.models.vocabulary import Vocabulary, make_tokenizer
from recovery_hf.training.examples import make_example
from recovery_hf.training.loss import line_bits, token_losses

PAIRS = perturb_lines(get_language("partial-reverse"), ["Go.", *sentences(6)])


def gradients(network, loss):
    return torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(network.parameters()))])


@pytest.mark.parametrize(("smoothing", "answer_position"), [(0.0, None), (0.1, None), (0.1, 128)])
def test_loss_and_gradients_equal_the_plain_forward_pass(smoothing, answer_position):
    model = random_model(answer_position=answer_position, positions=256)
    network, prompt = model.network.double(), model.prompt
    network.set_attn_implementation("sdpa")
    for block in network.transformer.h:
        block.attn.reorder_and_upcast_attn = False  # It would cast the doubles down.
    plain = 0
    for pair in PAIRS:
        prefix = prompt.prefix(pair.perturbed_ids)
        answer = [*prompt.vocabulary.spell(pair.ids), prompt.vocabulary.eos]
        ids = torch.tensor([prefix.ids + answer])
        positions = torch.tensor(
            [prefix.positions + [prefix.positions[-1] + 1 + k for k in range(len(answer))]]
        )
        logits = network(ids, position_ids=positions, attention_mask=torch.ones_like(ids)).logits[0]
        plain += torch.nn.functional.cross_entropy(
            logits[len(prefix.ids) - 1 : -1], torch.tensor(answer), label_smoothing=smoothing, reduction="sum"
        )
    batch = [make_example(prompt, p, "standard") for p in PAIRS]
    assert len(list(like_lengths(dict(enumerate(len(example.ids) for example in batch))))) > 1
    packed = token_losses(network, batch, smoothing).sum()
    assert packed.item() == pytest.approx(plain.item(), rel=1e-6)
    torch.testing.assert_close(gradients(network, packed), gradients(network, plain), rtol=1e-4, atol=1e-4)


def test_bfloat16_stays_close_to_float32():
    model = random_model()
    for objective in ("standard", "bag"):
        batch = [make_example(model.prompt, p, objective) for p in PAIRS[:3]]
        with torch.autocast("cpu", torch.bfloat16):
            half = token_losses(model.network, batch, 0.1).mean()
        assert half.item() == pytest.approx(token_losses(model.network, batch, 0.1).mean().item(), rel=0.05)


def test_an_example_is_the_prompt_then_the_answer_with_no_spaces_added():
    example = make_example(
        Prompt(Vocabulary(make_tokenizer()), 1024), Pair("", "", [2061, 30], [30, 2061]), "standard"
    )
    assert example.ids == [*GPT2.encode("Fix this text:"), 30, 2061, *GPT2.encode("\nCorrected:"), 2061, 30]
    assert example.targets == [2061, 30, 50256]


@pytest.mark.parametrize(
    "line",
    [
        "The dog saw the the dog",
        # " to" is a token by itself and the first piece of " tod"; "d" is a token and that one's last piece.
        [284, 284, 13284, 67, 1909],
    ],
)
def test_the_bag_distribution_sums_to_one_over_distinct_orders(line):
    model = random_model("no-shuffle", "bag")
    ids = GPT2.encode(line) if isinstance(line, str) else line
    orders = sorted(set(permutations(ids)))
    bits = line_bits(model, [Pair("", "", list(order), ids) for order in orders])
    assert len(set(ids)) < len(ids) and max(bits) > min(bits) + 1
    assert sum(2.0**-value for value in bits) == pytest.approx(1, abs=1e-5)


def test_bag_smoothing_spreads_over_the_unused_tokens_alone():
    model = random_model("no-shuffle", "bag")
    first, second = GPT2.encode(" dog cat")

    def loss(ids, smoothing):
        batch = [make_example(model.prompt, Pair("", "", ids, [first, second]), "bag")]
        return token_losses(model.network, batch, smoothing).sum().item()

    expected = 0.9 * loss([first, second], 0) + 0.1 * loss([second, first], 0)
    assert loss([first, second], 0.2) == pytest.approx(expected, rel=1e-5)


def test_an_overlong_line_has_no_bits():
    pairs = perturb_lines(get_language("partial-reverse"), ["The dog saw.", "dog " * 70])
    short, long = line_bits(random_model(), pairs)
    assert short > 0 and long is None
