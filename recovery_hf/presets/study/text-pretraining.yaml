# As `text`, but all the time goes to pre-training: how easily is each language learned?
preset: text
pretrain_only: true
pretrain:
  steps: 1000
  save_every: 100
