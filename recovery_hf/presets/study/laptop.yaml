# The recovery paper's languages on its spoken test set, with models small enough for two CPU cores.
corpora:
  - name: bnc_spoken
    train:
      source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/10k_bnc_spoken.train
      format: text
      max_words: 40
    test:
      source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/1k_bnc_spoken.test
      format: text
    # Short lines teach a rule soonest, and the spoken set has too few.
    extra:
      - source: https://github.com/mahlberg-lab/corpora/archive/64b4590bb73c24ba8994bc23f700a36a1c78866c.zip
        members: [ChiLit/*.txt, "!ChiLit/girls.txt", "!ChiLit/howwhy.txt"]
        local_copy: books/childrens.txt.gz
        format: text
        paragraphs: true
        label: childrens
        max_words: 16
      - source: https://github.com/mahlberg-lab/corpora/archive/64b4590bb73c24ba8994bc23f700a36a1c78866c.zip
        members: [19C/*.txt]
        local_copy: books/novels.txt.gz
        format: text
        label: novels
        max_words: 16
languages: [partial-reverse, local-shuffle-w3, local-shuffle-w5, full-shuffle, phrase-shuffle, word-hop]
seeds: [1337, 2025]
shared_base_model: true
parsing:
  parser: small
  phrases: dependency
pretrain:
  preset: quick
train:
  preset: quick
  steps: 1200
  save_every: 300
  fresh_perturbations: true
  decoders: [free, bag]
  test_every_checkpoint: false
overrides:
  # It leaves a quarter of the lines as they were, so `copy` is hard to beat.
  phrase-shuffle: {fresh_perturbations: false, steps: 2400, save_every: 600}
  # A hop rewrites words, so no order of the input's own can undo it.
  word-hop: {fresh_perturbations: false, decoders: [free]}
scoring:
  parser: small
perplexity_every_checkpoint: false
