# The paper's seven tasks as the Hub has them, and two synthetic ones that need no download.
# The prompts are in the style that flan-t5 was tuned on.
sst2:
  source: nyu-mll/glue
  config: sst2
  texts: [sentence]
  labels: {"0": "negative", "1": "positive"}
  prompt: "Review: {sentence}\nIs this movie review negative or positive?"
mrpc:
  source: nyu-mll/glue
  config: mrpc
  texts: [sentence1, sentence2]
  labels: {"0": "not_equivalent", "1": "equivalent"}
  prompt: "{sentence1}\n{sentence2}\nDo these two sentences mean the same thing?\nOPTIONS:\n- yes\n- no"
  answers: {"not_equivalent": "no", "equivalent": "yes"}
qqp:
  source: nyu-mll/glue
  config: qqp
  texts: [question1, question2]
  labels: {"0": "not_duplicate", "1": "duplicate"}
  prompt: "{question1}\n{question2}\nAre these two questions asking the same thing?\nOPTIONS:\n- yes\n- no"
  answers: {"not_duplicate": "no", "duplicate": "yes"}
rte:
  source: nyu-mll/glue
  config: rte
  texts: [sentence1, sentence2]
  labels: {"0": "entailment", "1": "not_entailment"}
  prompt: "{sentence1}\nBased on the text above, can we conclude that \"{sentence2}\"?\nOPTIONS:\n- yes\n- no"
  answers: {"entailment": "yes", "not_entailment": "no"}
copa:
  source: aps/super_glue
  config: copa
  texts: [premise, choice1, choice2]
  labels: {"0": "choice1", "1": "choice2"}
  prompt: "{premise} What is the {question}?\nOPTIONS:\n- {choice1}\n- {choice2}"
  answers: {"choice1": "{choice1}", "choice2": "{choice2}"}
  context: "{premise} What is the {question}?"
  choices: [choice1, choice2]
boolq:
  source: aps/super_glue
  config: boolq
  texts: [question, passage]
  labels: {"0": "false", "1": "true"}
  prompt: "{passage}\nQuestion: {question}?\nOPTIONS:\n- yes\n- no"
  answers: {"false": "no", "true": "yes"}
winogrande:
  source: allenai/winogrande
  config: winogrande_xl
  texts: [sentence]
  label: answer
  labels: {"1": "option1", "2": "option2"}
  prompt: "{sentence}\nWhat does the _ refer to?\nOPTIONS:\n- {option1}\n- {option2}"
  answers: {"option1": "{option1}", "option2": "{option2}"}
  context: "{sentence}"
  choices: [option1, option2]
  blank: "_"
toy-sentiment:
  source: grammar
  labels: {"0": "negative", "1": "positive"}
  prompt: "Review: {text}\nIs this movie review negative or positive?"
toy-roles:
  source: grammar
  labels: {"0": "first", "1": "second"}
  prompt: "{text}\nQuestion: Who {verb} someone?"
  answers: {"first": "{first}", "second": "{second}"}
