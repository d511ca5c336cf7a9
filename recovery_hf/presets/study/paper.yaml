# The recovery paper as published. It needs GPUs.
corpora:
  - name: bnc_spoken
    train_by_size:
      10000:
        source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/10k_bnc_spoken.train
        format: text
      100000:
        source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/100k_bnc_spoken.train
        format: text
    test:
      source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/1k_bnc_spoken.test
      format: text
  - name: gutenberg
    train_by_size:
      10000:
        source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/10k_gutenberg.train
        format: text
      100000:
        source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/100k_gutenberg.train
        format: text
    test:
      source: https://raw.githubusercontent.com/amirhoseinMhmd/impossible_translation/6b5679b9305c384398c25dddfedc837fed5c5400/datasets/1k_gutenberg.test
      format: text
languages: [partial-reverse, local-shuffle-w3, full-shuffle, word-hop, phrase-shuffle, local-shuffle-w5]
seeds: [1337, 2025, 314159, 42, 8675309]
# The steps at 10,000 lines are not published. This gives 500, with 50 of warm-up: as many epochs.
steps_at_size: 100000
train:
  preset: paper
unit: token
scoring:
  parser: en_core_web_trf
  convention: paper
  metrics: [exact_match, paper_bleu, bleu, f1, adl, perplexity, excess_copying]
