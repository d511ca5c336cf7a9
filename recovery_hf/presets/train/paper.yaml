# The recovery paper's recipe for 100,000 lines, from the language's Kallini checkpoint.
steps: 5000
batch_size: 512
micro_batch_size: 0
learning_rate: 2e-5
schedule: cosine
warmup_steps: 500
weight_decay: 0.01
label_smoothing: 0.1
max_grad_norm: 1.0
save_every: 200
temperature: 0.3
