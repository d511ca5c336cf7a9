# Three languages on synthetic text, in about two minutes on a CPU. The two shuffles look alike, but
# full-shuffle can be undone, and nondeterministic-shuffle loses who did what to whom.
corpora:
  - {source: grammar, first: 20000, min_words: 1}
languages: [partial-reverse, full-shuffle, nondeterministic-shuffle]
test_size: 200
pretrain:
  preset: quick
  width: 96
  # Every token of the grammar fits.
  vocabulary: 2000
  learning_rate: 1e-2
  steps: 100
  save_every: 25
  validation_lines: 100
train:
  preset: quick
  steps: 450
  save_every: 150
  decoders: [free, bag]
  validation_lines: 100
  keep_checkpoints: 2
scoring:
  parser: small
  perplexity_model: null
perplexity_every_checkpoint: false
