# The paper's recipe, for a GPU. It names neither its T5's size nor its batch size or decoder.
corpus:
  source: wikimedia/wikipedia
  label: wikipedia
  config: 20231101.en
  sentences: true
  first: 2000000
  sample: 100000
training:
  base_model: google-t5/t5-base
  epochs: 10
  learning_rate: 1e-4
estimation:
  decoder: free
  beams: 1
  keep_unknown: true
# The paper classifies with RoBERTa: fine-tune one for each task with `recovery-hf train-classifier`,
# and name it as the task's `classifier`.
classifier: google/flan-t5-base
tasks: [sst2, mrpc, qqp, rte, copa, boolq, winogrande]
