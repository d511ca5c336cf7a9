# The settings that formats 1 and 2 did not store, with the values that they were made with.
manifests:
  base model:
    settings: &pretraining
      sparse_vocabulary: false
      validation_lines: 200
      sft: {}
      embedding_std: 0.02
      position_std: 0.02
      activation: gelu_new
  recovery model:
    settings: &finetuning
      sparse_vocabulary: false
      sft: {}
      lora: null
