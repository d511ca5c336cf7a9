# Do other architectures share GPT-2's biases? English, a near-possible language and an impossible one.
corpora:
  - name: childrens
    source: https://github.com/mahlberg-lab/corpora/archive/64b4590bb73c24ba8994bc23f700a36a1c78866c.zip
    members: [ChiLit/*.txt, "!ChiLit/girls.txt", "!ChiLit/howwhy.txt"]
    local_copy: books/childrens.txt.gz
    format: text
    paragraphs: true
    sentences: true
    straight_quotes: true
    max_words: 25
    sample: 40000
languages: [no-shuffle, flip-obj, local-shuffle-w3]
# So that all three have the very same tokens, and share one control.
unit: subword
architectures: [gpt2, llama, mamba2]
seeds: [0, 1, 2]
pretrain_only: true
test_size: 100
parsing:
  parser: small
pretrain:
  layers: 2
  width: 64
  heads: 2
  positions: 128
  dropout: 0
  embedding_std: 0.07
  position_std: 0.05
  activation: gelu
  architecture_settings:
    mamba2: {state_size: 16, chunk_size: 32}
  sparse_vocabulary: true
  block_size: 64
  batch_size: 16
  micro_batch_size: 16
  optimizer: muon
  learning_rate: 1e-2
  warmup_steps: 20
  steps: 600
  save_every: 150
  validation_lines: 300
