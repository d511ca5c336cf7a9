# The recovery paper's full test sets, from random weights, on a CPU. docs/results.md says where the books come from.
corpora:
  - name: bnc_spoken
    train:
      source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/10k_bnc_spoken.train
      format: text
    test:
      source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/1k_bnc_spoken.test
      format: text
    extra:
      - &childrens
        source: https://github.com/mahlberg-lab/corpora/archive/64b4590bb73c24ba8994bc23f700a36a1c78866c.zip
        members: [ChiLit/*.txt, "!ChiLit/girls.txt", "!ChiLit/howwhy.txt"]
        local_copy: books/childrens.txt.gz
        format: text
        paragraphs: true
        label: childrens
        max_words: 30
      - &novels
        source: https://github.com/mahlberg-lab/corpora/archive/64b4590bb73c24ba8994bc23f700a36a1c78866c.zip
        members: [19C/*.txt]
        local_copy: books/novels.txt.gz
        format: text
        label: novels
        max_words: 30
  - name: gutenberg
    train:
      source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/10k_gutenberg.train
      format: text
      max_words: 80
    test:
      source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/1k_gutenberg.test
      format: text
    extra:
      - {<<: *childrens, max_words: 60}
      - {<<: *novels, max_words: 60}
languages: [local-shuffle-w3, full-shuffle, partial-reverse]
pretrain:
  preset: small
  width: 128
  # A token spelled in pieces would shift the positions that these languages go by.
  vocabulary: null
  positions: 2048
  steps: 0
train:
  preset: small
  objective: bag
  aligned_positions: true
  fresh_perturbations: true
  learning_rate: 6e-3
  steps: 4000
  save_every: 1000
  beams: 8
  test_every_checkpoint: false
overrides:
  # The shuffle is drawn anew for each line, so there is no rule to find: only more English helps.
  local-shuffle-w3:
    pretrain: {embedding_std: 0.1, position_std: 0.1, activation: gelu}
    sparse_vocabulary: true
    precision: fastest
    steps: 5600
    save_every: 1400
scoring:
  parser: small
  metrics: [exact_match, bleu, paper_bleu, f1]
