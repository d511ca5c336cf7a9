from types import SimpleNamespace

import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from recovery_hf.decoding.stepper import CausalStepper, batches
from recovery_hf.models.prompt import Prefix


def network():
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=20, n_embd=8, n_layer=2, n_head=2, initializer_range=0.5)
    return GPT2LMHeadModel(config).eval()


@torch.inference_mode()
def test_rows_that_fork_swap_and_finish_have_the_state_of_a_whole_pass():
    model, lines = network(), [[1, 2, 3, 4], [5, 6], [7]]
    stepper = CausalStepper(model, [Prefix(ids, list(range(len(ids)))) for ids in lines], steps=12, beams=3)
    lines = [ids for ids in lines for _ in range(3)]
    for step in range(12):
        rows, tokens = (torch.randint(size, (9 - step // 2,)) for size in (len(lines), 20))
        stepper.step(rows, tokens)
        lines = [[*lines[row], token] for row, token in zip(rows.tolist(), tokens.tolist(), strict=True)]
        whole = [model.base_model(torch.tensor([ids])).last_hidden_state[0, -1] for ids in lines]
        torch.testing.assert_close(stepper.hidden, torch.stack(whole), atol=1e-4, rtol=0)


def test_a_very_long_line_does_not_pad_the_short_ones():
    assert list(batches(network(), [10, 900, 30, 20, 880], size=4, beams=8)) == [[1, 4], [2, 3, 0]]


def test_a_wide_model_on_a_cpu_gets_batches_with_little_padding():
    model, lengths = network(), [100, *[20] * 10]
    assert len(list(batches(model, lengths, size=128, beams=1))) == 1
    model.config.n_embd = 768
    assert list(batches(model, lengths, size=128, beams=1)) == [[0], [*range(1, 11)]]


@pytest.mark.parametrize(("gigabytes", "sizes"), [(80, [271, 729]), (8, [27, 271, 702])])
def test_on_a_gpu_only_memory_ends_a_batch(monkeypatch, gigabytes, sizes):
    gpt2 = SimpleNamespace(config=GPT2Config(), dtype=torch.float32, device=torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: ((gigabytes - 2) * 10**9, 0))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 3 * 10**9)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 10**9)
    lengths = [1000, *[100] * 100, *[20] * 899]
    assert [len(batch) for batch in batches(gpt2, lengths, size=0, beams=1)] == sizes
    assert max(map(len, batches(gpt2, lengths, size=10, beams=1))) == 10
    # Short lines have a small cache, so their logits set the limit.
    assert (
        max(map(len, batches(gpt2, [2] * 10**4, size=0, beams=8))) * 8 * 50257 * 16 <= gigabytes * 10**9 / 4
    )
