# Never edit: folders of release 0.1.0 hold no copy of their preset, and resume with this one.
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
validation_sentences: 60
reconstructions: 1
classifier: google/flan-t5-base
items: 30
tasks: [sst2, mrpc, qqp, {name: rte, items: 20}, copa, {name: boolq, items: 15}, winogrande]
