# The report defines each of these that it uses, as it does the metrics.
redundancy paper: The publication whose experiments this repeats, “When does word order matter and when doesn't it?”
classifier: A model that gives a text one of a few labels, such as positive or negative.
task: A set of texts with their right labels.
item: One question of a task. It may hold several sentences.
scrambling: One random order of a sentence's words.
consistency: The share of scramblings on which a classifier keeps an answer that it had right.
reordering model: A model that is trained to put scrambled words back in order. Its probabilities are called q.
prior: A model that says how likely a sentence is, given none of its words. Its probabilities are called p.
reconstruction: The order that a reordering model finds likeliest.
PMI: Pointwise mutual information, or how many bits a sentence's scrambled words tell about the sentence.
bits: A measure of information. One bit settles one fair coin toss.
interval: The range in which the true value lies with 95% confidence, given in square brackets.
regression: A fitted curve that predicts one quantity from others; here, consistency from PMI and length.
slope: How much consistency rises with a measure, at one sentence length. At 0 there is no link.
intercept: A task's consistency for an average item, in log-odds.
log-odds: A scale for shares, on which 0 is a half, 1 is 73% and 2 is 88%.
standard deviation: How far values typically lie from their mean.
posterior: The values that a regression's parameters may have, each as likely as the data make it.
ROPE: The region of practical equivalence, ±0.18. The paper counts an effect within it as none.
R-hat: How far independent runs of the fitting disagree. Over 1.05, the fit gives no estimates.
effective sample size: How many independent draws a fit's draws are worth (ESS). Under 100, the fit gives no estimates.
Bayes factor: How many times better one regression explains the data than another.
held-out: Kept out of training.
animacy: Whether a noun names a living thing.
agreement: A verb's form matching its subject, as in “dogs run” and “a dog runs”.
<unk>: What a model reads in place of a character that it does not know.
SST-2: A task. Is this sentence of a film review positive or negative?
MRPC: A task. Do these two sentences from the news mean the same?
QQP: A task. Do these two questions ask the same?
RTE: A task. Does the second text follow from the first?
COPA: A task. Which of two events is the likelier cause, or effect?
BoolQ: A task. By this passage, is the answer yes or no?
WinoGrande: A task. Which of two names or things fills the blank?
