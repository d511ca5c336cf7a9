"""A trial of the stepper on a model, so that an unusual architecture is refused and never misread."""

import torch
from transformers import PreTrainedModel

from recovery_hf.core.errors import RecoveryError, first_line
from recovery_hf.decoding.stepper import CausalStepper
from recovery_hf.models.prompt import Prefix


@torch.inference_mode()
def check_steppable(network: PreTrainedModel) -> None:
    """Refuse an architecture for which our steps do not give the logits of its own forward pass."""
    lines, device = [[5, 6, 7], [8]], network.device
    refusal = f"{network.config.model_type} models cannot be decoded here"
    try:
        stepper = CausalStepper(network, [Prefix(ids, list(range(len(ids)))) for ids in lines], 1, 1)
        stepper.step(torch.tensor([1, 0], device=device), torch.tensor([9, 9], device=device))
        ours = stepper.head(stepper.hidden).float()
    except Exception as error:  # Each architecture fails in its own way.
        raise RecoveryError(f"{refusal} ({first_line(error)}).") from error
    whole = [network(torch.tensor([[*ids, 9]], device=device)).logits[0, -1] for ids in reversed(lines)]
    theirs = torch.stack(whole).float()
    if ours.shape != theirs.shape or (ours - theirs).abs().max() > 0.01 * (theirs.max() - theirs.min()):
        raise RecoveryError(f"{refusal}: token by token, their logits differ from those of a whole pass.")
