# Three languages on synthetic text, in a few minutes on a CPU.
corpora:
  - {source: grammar, first: 30000, min_words: 1}
languages: [partial-reverse, local-shuffle-w3, full-shuffle]
test_size: 200
pretrain:
  preset: quick
  width: 96
  steps: 30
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
perplexity_every_checkpoint: false
