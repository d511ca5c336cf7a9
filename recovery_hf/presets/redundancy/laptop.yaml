# All seven tasks on a CPU. docs/redundancy.md has its findings.
corpus:
  source: wikimedia/wikipedia
  label: wikipedia
  config: 20231101.en
  sentences: true
  max_words: 14
  first: 50000
  sample: 20000
training:
  base_model: google/flan-t5-small
  objective: bag
  steps: 540
  batch_size: 16
  learning_rate: 5e-4
  warmup_steps: 20
  schedule: linear
  dropout: 0
  bare_share: 0.5
  save_every: 60
estimation:
  prior: google-t5/t5-small
  beams: 4
  reranker: distilbert/distilgpt2
validation_sentences: 200
reconstructions: 1
reconstructed_sentences: 40
classifier: google/flan-t5-base
classifier_precision: fastest
items: 400
# A BoolQ passage costs as much as four items of another task.
tasks: [sst2, mrpc, qqp, rte, copa, {name: boolq, items: 200}, winogrande]
