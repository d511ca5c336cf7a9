# For your own text, given as --corpus: three languages, in about ten minutes on two CPU cores.
languages: [partial-reverse, local-shuffle-w3, full-shuffle]
# The models would never see more lines than these.
max_train_size: 100000
full_steps_from: 20000
pretrain:
  preset: quick
  learning_rate: 1e-2
  schedule: linear
  steps: 200
  save_every: 50
train:
  preset: quick
  objective: bag
  short_first: true
  fresh_perturbations: true
  learning_rate: 6e-3
  steps: 1200
  save_every: 300
  beams: 4
  test_every_checkpoint: false
scoring:
  parser: small
  # On a CPU, GPT-2 would take as long as all the training.
  perplexity_model: null
perplexity_every_checkpoint: false
