# What formats 1 and 2 did not store, by kind of folder, with the values that they were made with.
manifests:
  pair dataset:
    <<: &units {tokenizer: openai-community/gpt2, unit: token}
    settings: {<<: *units, lang: not recorded, trees: not recorded}
  base model:
    <<: *units
    inherited: null
    settings: &pretraining
      sparse_vocabulary: false
      validation_lines: 200
      sft: {}
      embedding_std: 0.02
      position_std: 0.02
      activation: gelu_new
      architecture: gpt2
      architecture_settings: {}
  recovery model:
    <<: *units
    inherited: null
    settings: &finetuning
      sparse_vocabulary: false
      sft: {}
      lora: null
      short_first: false

study:
  unit: null
  tokenizer: null
  lang: null
  only: []
  prompted: []
  architectures: []
  minimal_pairs: []
  pretrain_only: false
  max_train_size: null
  full_steps_from: null
  train: *finetuning
pretraining: *pretraining
scoring: {lang: null, convention: paper, perplexity_start_token: false}

# The keys that a module's name stood for, under the names that they had.
modules:
  recovery_match: [exact_match, bleu, corpus_bleu, missing_word_rate, extra_word_rate, excess_copying]
  dependency_triple_f1: [f1, precision, recall]
  average_dependency_length: [adl]
  naturalness: [perplexity, median_perplexity, corpus_perplexity]
  probe_accuracy: [accuracy]

# Scores whose formula has changed.
renamed:
  bleu: paper_bleu
  exact_surviving_arcs: exact_surviving_arcs_harmonic

# A redundancy study of format 1 stored no preset. These were its defaults, where later ones differ.
first regression: {predictor: pmi, scale: 1, length_slopes: false, comparisons: []}
first laptop:
  validation_sentences: 60
  reconstructed_sentences: null
  classifier_precision: fp32
  items: 30
  tasks: [sst2, mrpc, qqp, {name: rte, items: 20}, copa, {name: boolq, items: 15}, winogrande]
