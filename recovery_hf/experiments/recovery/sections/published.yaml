# The recovery paper's figures. `scores` is by corpus, language and training size; `damage` holds at any size.
scores:
  bnc_spoken:
    partial-reverse:
      100000: {exact_match: 0.29, f1: 0.67}
      10000: {exact_match: 0.05}
    local-shuffle-w3:
      100000: {exact_match: 0.17, f1: 0.53, adl: 2.28}
      10000: {exact_match: 0.04}
    full-shuffle:
      100000: {exact_match: 0.23, f1: 0.51}
    word-hop:
      100000: {exact_match: 0.33, paper_bleu: 0.60}
      10000: {exact_match: 0.30}
  gutenberg:
    partial-reverse:
      100000: {exact_match: 0.52, paper_bleu: 0.79, f1: 0.84}
      10000: {exact_match: 0.01}
    local-shuffle-w3:
      100000: {exact_match: 0.25, f1: 0.77}
      10000: {exact_match: 0.00}
    full-shuffle:
      100000: {exact_match: 0.01, f1: 0.14}
    word-hop:
      100000: {exact_match: 0.38, paper_bleu: 0.77}
      10000: {exact_match: 0.25}
    phrase-shuffle: &phrases
      100000: {exact_match: 0.30, paper_bleu: 0.75, f1: 0.80, adl: 3.158}
    within-phrase-shuffle: *phrases

damage:
  bnc_spoken:
    partial-reverse: {paper_input_adl: 3.32, paper_surviving_arcs: 0.48}
    local-shuffle-w3: {paper_surviving_arcs: 0.36}
    full-shuffle: {paper_input_adl: 3.34, paper_surviving_arcs: 0.18}
  gutenberg:
    partial-reverse: {paper_input_adl: 6.90, paper_surviving_arcs: 0.62}
    local-shuffle-w3: {paper_input_adl: 3.59, paper_surviving_arcs: 0.49}
    full-shuffle: {paper_input_adl: 15.26, paper_surviving_arcs: 0.29}

# How the paper's languages differ from ours.
differences:
  partial-reverse: The paper's code puts spaces between subwords, and places the marker by line length alone.
  word-hop: >-
    The paper's code also marks first- and second-person verbs, and keeps the spacing, so that copy alone scores
    0.55 on its pairs. Ours respaces punctuation, as Kallini et al. do.
  phrase-shuffle: &moved The paper moves whole phrases; its released code shuffles the words inside them.
  within-phrase-shuffle: *moved
