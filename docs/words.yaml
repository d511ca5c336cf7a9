# The manual's own words. Those that reports define are in the package's glossaries and its metric catalogue.
impossible language: Ordinary text, rearranged by a rule that no human language follows, such as reversing half of each line.
language: A named rule that perturbs a line, such as `partial-reverse`.
natural language: One that people speak, such as German.
pair: A line and its perturbed form, with a record of where each unit went.
recovery: Putting a perturbed line back as it was.
prediction: A system's guess at the original line.
damage: How far a language disturbs a corpus, measured with no trained model.
causal LM: A language model that writes from left to right, one token at a time, such as GPT-2.
base model: A model that is pre-trained on one language and on nothing else.
Kallini checkpoints: The base models that Kallini et al. published. Each is a GPT-2 that grew up on one impossible language.
fine-tuning: The second stage, in which a base model learns to write the original of a perturbed line.
LoRA: Fine-tuning that trains a few added weights and leaves the rest alone.
bag: A line's units, with their order forgotten.
run: One training, for one corpus, language, training size and seed.
cell: The runs of a study that differ only in their seed.
study: Your grid of runs, with their scores and one report. The word never means a publication.
preset: A named set of settings that comes with recovery-hf.
treebank: A corpus whose sentences come with gold trees.
Hub: The Hugging Face Hub, where datasets, models and demos are shared. A demo's page there is called a Space.
