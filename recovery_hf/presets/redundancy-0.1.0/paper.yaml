# Never edit: folders of release 0.1.0 hold no copy of their preset, and resume with this one.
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
classifier: google/flan-t5-base
tasks: [sst2, mrpc, qqp, rte, copa, boolq, winogrande]
