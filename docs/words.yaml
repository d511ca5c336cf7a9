# The glossary's sections and words. A word with no text takes the definition that the reports use.
Languages and recovery:
  impossible language: Ordinary text, rearranged by a rule that no human language follows.
  language: A named rule that perturbs a line, such as `partial-reverse`. German is a *natural language*.
  pair: A line and its perturbed form, with the alignment between them.
  bag: A line's units, without their order.
  base model: A model that is pre-trained on one language and on nothing else.
  Kallini checkpoints: The GPT-2 base models that Kallini et al. published, one for each of their languages.
  recovery model: A base model that is fine-tuned to write the original of a perturbed line.
  run: One training, for one corpus, language, training size and random seed.
  study: A grid of runs, with their scores and one report.
  unit:
  subword:
  marker:
  invertible:
  recovery paper:
  system:
  copy:
  English control:
Scores:
  ADL:
  input ADL:
  surviving arcs:
  triple F1:
  arcs restored:
  excess copying:
  signature:
