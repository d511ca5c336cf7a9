# A base model that a CPU trains in seconds.
layers: 3
width: 96
heads: 4
vocabulary: 2000
position_init: sinusoidal
dropout: 0
block_size: 64
batch_size: 16
micro_batch_size: 16
steps: 100
save_every: 25
optimizer: muon
learning_rate: 3e-3
warmup_steps: 10
