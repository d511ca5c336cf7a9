# For a base model made by `pretrain quick`: about six CPU-minutes on short lines of real text.
preset: small
steps: 2500
save_every: 625
learning_rate: 7e-3
aligned_positions: true
sparse_vocabulary: true
precision: fastest
