# As `small`, but for real text: it keeps every token, since one spelled in pieces would shift the positions
# that a language goes by.
preset: small
width: 128
vocabulary: null
positions: 2048
embedding_std: 0.07
position_std: 0.15
activation: gelu
sparse_vocabulary: true
precision: fastest
steps: 50
save_every: 10
