"""Which keys of TRL's SFTConfig a user may set under `sft:`. No torch is needed to know that."""

from collections.abc import Mapping
from typing import Any

from recovery_hf.core.errors import RecoveryError

# Keys that a setting of ours decides, with that setting.
_OURS = {
    **dict.fromkeys(("max_steps", "num_train_epochs"), "steps"),
    **dict.fromkeys(("bf16", "fp16"), "precision"),
    **dict.fromkeys(("seed", "data_seed"), "seed"),
    **dict.fromkeys(("save_steps", "save_strategy", "eval_steps", "eval_strategy"), "save_every"),
    **dict.fromkeys(("per_device_train_batch_size", "auto_find_batch_size"), "micro_batch_size"),
    **dict.fromkeys(("output_dir", "resume_from_checkpoint"), "out"),
    **{key: key for key in ("learning_rate", "warmup_steps", "weight_decay", "max_grad_norm")},
    "gradient_accumulation_steps": "batch_size",
    "lr_scheduler_type": "schedule",
    "label_smoothing_factor": "label_smoothing",
    "optim": "optimizer",
    "save_total_limit": "keep_checkpoints",
    "per_device_eval_batch_size": "decode_batch_size",
    "model_init_kwargs": "base_model",
    "peft_config": "lora",
}
# Keys that cannot work here, as the starts of their names, by the reason.
_FIXED = {
    "recovery-hf builds and orders the examples itself": (
        *("dataset_", "dataloader_", "max_length", "truncation_mode", "shuffle_dataset", "pack", "pad"),
        *("completion_only_loss", "assistant_only_loss", "chat_template_path", "eos_token", "label_names"),
        *("train_sampling_strategy", "length_column_name", "remove_unused_columns", "ignore_data_skip"),
        *("accelerator_config", "average_tokens_across_devices"),
    ),
    "a run is evaluated by decoding at each checkpoint, and keeps its last weights": (
        *("eval_", "do_", "load_best_model_at_end", "metric_for_best_model", "greater_is_better"),
    ),
    "a run resumes from whole checkpoints": ("save_", "enable_jit_checkpoint"),
    "each process decodes with a whole model": ("fsdp", "deepspeed", "parallelism_config"),
    "the device is the best one in view. Hide GPUs with CUDA_VISIBLE_DEVICES": ("use_cpu",),
    "settings are stored. Run `hf auth login`, or set HF_TOKEN": ("hub_token",),
    "no code from a model's folder is run": ("trust_remote_code",),
}
# These change what is logged, uploaded or held in memory, and not what is learned.
_INCIDENTAL = (
    *("report_to", "run_name", "project", "trackio_", "log", "push_to_hub", "hub_", "ddp_", "torch_"),
    *("gradient_checkpointing", "activation_", "skip_memory_metrics", "full_determinism"),
)
# These act on the model's own forward pass, which GPT-2's fast path goes around.
_NEED_FORWARD = (
    *("gradient_checkpointing", "activation_", "torch_compile", "neftune_noise_alpha", "loss_type"),
    *("use_liger_kernel", "include_num_input_tokens_seen"),
)
# These act on SFTTrainer's own loss.
_NEED_ITS_LOSS = ("torch_compile", "loss_type", "include_num_input_tokens_seen")


def check_sft(sft: Mapping[str, Any], own_loss: str | None = None) -> None:
    """`own_loss` names the setting, if any, that replaces SFTTrainer's loss."""
    for key, value in sft.items():
        if key in _OURS:
            raise RecoveryError(f"sft.{key} is ours to set. Use the setting `{_OURS[key]}` instead.")
        for reason, starts in _FIXED.items():
            if key.startswith(starts):
                raise RecoveryError(f"sft.{key} cannot be set, since {reason}.")
        if own_loss and value and key.startswith(_NEED_ITS_LOSS):
            raise RecoveryError(f"sft.{key} needs SFTTrainer's own loss, which {own_loss} replaces.")
    if sft.get("push_to_hub") and not sft.get("hub_model_id"):
        raise RecoveryError("sft.push_to_hub needs sft.hub_model_id, such as USER/my-model.")
    if sft.get("hub_strategy", "end") not in ("end", "every_save"):
        raise RecoveryError("sft.hub_strategy must be `end` or `every_save`: a run resumes from its folder.")


def deciding_keys(sft: Mapping[str, Any]) -> dict[str, Any]:
    """Those that a run must keep when it resumes."""
    return {key: value for key, value in sft.items() if not key.startswith(_INCIDENTAL)}


def needs_forward(sft: Mapping[str, Any]) -> bool:
    return any(value and key.startswith(_NEED_FORWARD) for key, value in sft.items())
