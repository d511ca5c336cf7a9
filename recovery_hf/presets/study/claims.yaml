# A grid that can test all nine claims of the recovery paper, with models small enough for two CPU cores.
# Both corpora are sentences of the same books, so they differ in length alone.
corpora:
  - &books
    name: short
    source: https://github.com/mahlberg-lab/corpora/archive/64b4590bb73c24ba8994bc23f700a36a1c78866c.zip
    members: [ChiLit/*.txt, "!ChiLit/girls.txt", "!ChiLit/howwhy.txt"]
    local_copy: books/childrens.txt.gz
    format: text
    paragraphs: true
    sentences: true
    straight_quotes: true
    min_words: 4
    max_words: 9
  - {<<: *books, name: long, min_words: 26, max_words: 45}
languages:
  - partial-reverse
  - local-shuffle-w3
  - full-shuffle
  - full-reverse
  - even-odd-shuffle
  - local-shuffle-w2
  - local-shuffle-w5
  - deterministic-local-shuffle-w3
  - deterministic-local-shuffle-w5
  - nondeterministic-shuffle
  - mallows-p30
  - mallows-p60
train_sizes: [2000, 30000]
only:
  - {corpora: [short], train_sizes: [30000]}
  - corpora: [short]
    train_sizes: [2000]
    languages: [partial-reverse, local-shuffle-w3, full-shuffle]
  - corpora: [long]
    train_sizes: [30000]
    languages: [partial-reverse, local-shuffle-w3, full-shuffle, full-reverse, even-odd-shuffle]
seeds: [1, 2, 3]
test_size: 250
pretrain:
  preset: quick
  steps: 80
  save_every: 20
train:
  preset: quick
  steps: 800
  save_every: 200
  fresh_perturbations: true
  decoders: [free]
  validation_lines: 100
  test_every_checkpoint: false
scoring:
  parser: small
perplexity_every_checkpoint: false
