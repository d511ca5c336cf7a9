# The figures that `recovery-hf metrics check` measures again.
#
# `lines` is `natural`, a language, or the name of one of the recovery paper's pair files. `variant` is a
# convention, `copy` or a parser. `expected` is what the paper's definitions give on each corpus's files, and
# `published` is from its text. `tolerance` is 0.005 unless given.

- lines: natural
  module: average_dependency_length
  key: adl
  expected: {bnc_spoken: 2.495, gutenberg: 3.159}
  published: {bnc_spoken: '2.49', gutenberg: '3.16'}

- lines: natural
  module: naturalness
  key: perplexity
  expected: {bnc_spoken: 260.65, gutenberg: 129.34}
  published: {gutenberg: '129'}
  tolerance: 0.05

- lines: natural
  module: naturalness
  key: median_perplexity
  expected: {bnc_spoken: 133.94, gutenberg: 63.91}
  tolerance: 0.05

- lines: natural
  module: naturalness
  key: corpus_perplexity
  expected: {bnc_spoken: 81.19, gutenberg: 50.76}
  tolerance: 0.05

- lines: fullShuffle
  module: arc_survival
  key: input_adl
  variant: paper
  expected: {bnc_spoken: 3.342, gutenberg: 15.264}
  published: {bnc_spoken: '3.34', gutenberg: '15.26'}

- lines: partialReverse
  module: arc_survival
  key: input_adl
  variant: paper
  expected: {bnc_spoken: 3.318, gutenberg: 6.904}
  published: {bnc_spoken: '3.32', gutenberg: '6.90'}

- lines: localShuffle3
  module: arc_survival
  key: input_adl
  variant: paper
  expected: {bnc_spoken: 1.702, gutenberg: 3.544}
  published: {gutenberg: 3.59 (other draw)}

- lines: fullShuffle
  module: arc_survival
  key: surviving_arcs
  variant: paper
  expected: {bnc_spoken: 0.185, gutenberg: 0.294}
  published: {bnc_spoken: '0.18', gutenberg: '0.29'}

- lines: partialReverse
  module: arc_survival
  key: surviving_arcs
  variant: paper
  expected: {bnc_spoken: 0.478, gutenberg: 0.617}
  published: {bnc_spoken: '0.48', gutenberg: '0.62'}

- lines: localShuffle3
  module: arc_survival
  key: surviving_arcs
  variant: paper
  expected: {bnc_spoken: 0.358, gutenberg: 0.478}
  published: {bnc_spoken: '0.36', gutenberg: 0.49 (other draw)}

- lines: full-shuffle
  module: arc_survival
  key: input_adl
  variant: exact
  expected: {bnc_spoken: 5.43, gutenberg: 19.31}
  tolerance: 0.05

- lines: full-shuffle
  module: arc_survival
  key: direction_kept
  variant: exact
  expected: {bnc_spoken: 0.6, gutenberg: 0.55}
  tolerance: 0.05

- lines: full-shuffle
  module: arc_survival
  key: length_kept
  variant: exact
  expected: {bnc_spoken: 0.18, gutenberg: 0.08}
  tolerance: 0.05

- lines: wordHop
  module: recovery_match
  key: exact_match
  expected: {bnc_spoken: 0.4453, gutenberg: 0.478}
  published: {bnc_spoken: 0.33 (model), gutenberg: 0.38 (model)}

- lines: wordHop
  module: recovery_match
  key: paper_bleu
  expected: {bnc_spoken: 0.6362, gutenberg: 0.8452}
  published: {bnc_spoken: 0.60 (model), gutenberg: 0.77 (model)}

- lines: wordHop
  module: recovery_match
  key: exact_match
  variant: copy
  expected: {bnc_spoken: 0.5573, gutenberg: 0.553}

- lines: wordHop
  module: recovery_match
  key: paper_bleu
  variant: copy
  expected: {bnc_spoken: 0.7128, gutenberg: 0.9032}

- lines: natural
  module: average_dependency_length
  key: adl
  variant: en_core_web_sm
  expected: {bnc_spoken: 2.318, gutenberg: 3.075}

- lines: localShuffle3
  module: dependency_triple_f1
  key: f1
  variant: en_core_web_sm
  expected: {bnc_spoken: 0.3044}

- lines: wordHop
  module: dependency_triple_f1
  key: f1
  variant: en_core_web_sm
  expected: {gutenberg: 0.8907}
