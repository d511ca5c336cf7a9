"""The text of a model's card, made from its manifest."""

from jinja2 import Environment

from recovery_hf.models.manifest import control_name
from recovery_hf.runs.markdown import plain

TEMPLATES = Environment(trim_blocks=True)
TEMPLATES.filters["plain"] = plain
TEMPLATES.filters["number"] = "{:,}".format
TEMPLATES.globals["control_name"] = control_name
_CARD = TEMPLATES.from_string(
    """\
# A recovery model for {{ language.name | plain }}

A causal language model that turns lines of an impossible language back into the original word order.
The language: {{ language.description | plain }} The text's natural language is `{{ lang }}`.

It was fine-tuned from {{ origin.base_model | plain }}.
Its training set is {{ origin.training_lines | number }} lines of
{{ origin.corpus | plain }}{{ ", which is synthetic text" if origin.synthetic }}.
{% if trained_tokens is defined %}
In {{ step | number }} steps it read {{ trained_tokens | number }} tokens, prompts and repeats included.
{% endif %}
{% if settings is defined and settings.get("lora") is not none %}

It was trained with LoRA. The weights here have the adapter merged in, and load without PEFT. The adapter
alone is in `adapter/`.
{% endif %}
{% if origin.english_control %}

**{{ control_name(lang) | capitalize }}.** The base model had seen natural text, so this model's scores are no
evidence of recovery from an impossible language alone.
{% endif %}
{% if objective == "bag" %}

**Decode it with `bag`.** It was trained with the bag objective, in which each step chooses among the input's
unused {{ unit }}s. It never learned to copy or to stop, so unconstrained generation gives
nonsense.
{% endif %}

## Prompt

`pipeline("text-generation")` runs this model's `pipeline.py`, so it needs `trust_remote_code=True`. Give it a
perturbed line alone, or a row of a pair dataset. The rest of this section is for calling the model yourself.

The model reads {% if prompt.before %}the ids of `{{ prompt.before }}`, {% endif %}the perturbed ids,
and the ids of `{{ prompt.after | replace("\\n", "\\\\n") }}`, with no spaces added.
{% if unit == "word" %}
The language moves whole words. Each is encoded by itself, after a space, and the model writes the words
joined by single spaces.
{% elif unit == "character" %}
The language moves whole characters, and each is encoded by itself.
{% else %}
Pass ids: decoding a perturbed line to text and encoding it again often changes them.
{% endif %}
The perturbed ids are those of the tokenizer {{ tokenizer | plain }}.
{% if prompt.answer_position %}
The prompt's last token takes position {{ prompt.answer_position }}, and the answer runs on from there.
{% endif %}
"""
)
_BASE_CARD = TEMPLATES.from_string(
    """\
# A base model for {{ language.name | plain }}

A {{ settings.architecture | plain }} model trained from random weights on one language and on nothing else.
In {{ step | number }} steps it read
{{ (step * settings.batch_size * settings.block_size) | number }} tokens, repeats included,
drawn from {{ tokens | number }} tokens of {{ corpus | plain }}, every line of it perturbed.
The language: {{ language.description | plain }}

It continues text in that language. To teach it the original word order, give it to `recovery-hf train` as
`--base-model`.

"""
)
model_card, base_model_card = _CARD.render, _BASE_CARD.render
