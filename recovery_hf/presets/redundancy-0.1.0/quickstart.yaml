# Never edit: folders of release 0.1.0 hold no copy of their preset, and resume with this one.
corpus:
  source: grammar
  max_words: 10
  first: 1000
training:
  base_model: google/flan-t5-small
  objective: bag
  steps: 60
  batch_size: 16
  learning_rate: 5e-4
  warmup_steps: 5
  schedule: linear
  dropout: 0
  bare_share: 0.5
  save_every: 20
estimation:
  beams: 1
validation_sentences: 30
grammar_sentences: 60
reconstructions: 1
classifier: google/flan-t5-small
items: 40
regression:
  warmup: 500
  draws: 500
tasks: [toy-sentiment, toy-roles]
