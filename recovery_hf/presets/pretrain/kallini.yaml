# GPT-2 small, on the budget of Kallini et al.: 3,000 steps of 512 blocks of 1,024 tokens.
layers: 12
width: 768
heads: 12
block_size: 1024
batch_size: 512
micro_batch_size: 0
steps: 3000
