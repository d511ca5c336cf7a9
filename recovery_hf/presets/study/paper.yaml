# The recovery paper as published. It needs GPUs.
corpora:
  - name: bnc_spoken
    train_by_size:
      10000: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/10k_bnc_spoken.train
      100000: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/100k_bnc_spoken.train
    test: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/1k_bnc_spoken.test
  - name: gutenberg
    train_by_size:
      10000: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/10k_gutenberg.train
      100000: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/100k_gutenberg.train
    test: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/1k_gutenberg.test
languages: [partial-reverse, local-shuffle-w3, full-shuffle, word-hop, phrase-shuffle, local-shuffle-w5]
seeds: [1337, 2025, 314159, 42, 8675309]
# The steps at 10,000 lines are not published. This gives 500, with 50 of warm-up: as many epochs.
steps_at_size: 100000
train:
  preset: paper
scoring:
  parser: en_core_web_trf
