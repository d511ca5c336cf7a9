# A report defines each of these that it uses, on hover and in its glossary. The metrics are in scoring/catalogue.yaml.
token: A word, a piece of a word or a punctuation mark, as a model reads it. A token carries the space before it, so moved tokens may run together.
unit: What a rule moves. It is a subword, a token, a word or a character.
subword: A token, or several that share a character and so move as one.
marker: A made-up token, such as 🅁, that a rule adds to a line.
window: A run of neighbouring units. The w3 in a language's name means three at a time.
corpus: A collection of text, with one sentence or paragraph on each line.
perturbed: Changed by a language's rule.
recovery paper: The publication whose experiments this toolkit repeats. It asks whether models can turn impossible languages back into English.
arc: A grammatical link from a word to its head, as from “the” to “dog”.
head: The word that another one depends on, as “dog” for “the”.
relation: The kind of an arc, such as subject, object or determiner.
parser: A program that finds the arcs of a sentence.
gold tree: The arcs of a sentence, as the people who made a treebank marked them.
lemma: A word's dictionary form, as “run” for “runs”.
ADL: Average dependency length, or how many words away from its head a word stands.
input ADL: The ADL of the original's arcs, measured where the words stand in the perturbed line.
surviving arcs: The share of the original's arcs that still point the same way in the perturbed line. The recovery paper's measure of this name is not a share, and is called arc F-score here.
copy: The system that hands back its input, less any marker. A model must beat it to have recovered anything.
ceiling: The highest score that the perturbed lines allow. It is perfect where a rule can be undone exactly, and unknown where it loses information.
ceiling effect: Scores so near to perfect that a difference between them has no room to show.
inverse: The system that undoes the rule exactly, where that can be done.
ngram: A reference that is told the rule, and picks the line that fits it and is likeliest under word counts from the training lines. It is not a recovery model.
observer: A model that knows the natural language and the rule, and picks the likeliest line that fits. It is not trained here.
gain: The share of the way from copy's score to a perfect one. It is 0 for doing nothing, and 1 for no mistakes.
invertible: A language is invertible if its rule can be undone exactly. The others lose information.
system: Whatever made a prediction. It is a model with a decoder, or a reference such as copy.
decoder: The way a model's answer is drawn from it. With the free decoder it may write anything; with the bag decoder it may only reorder its input.
objective: What a model is trained to do. The standard one is to predict each next token; the bag one, to choose it among the input's unused tokens.
English control: A model that knew natural English before this study.
natural-text control: A model that knew natural text before this study, where the corpus is not English.
pre-training: The first stage, in which a model learns to predict text in one language, starting from nothing.
control: The language with the same tokens and markers as another, all left in order.
held-out perplexity: How surprised a pre-trained model is by held-out lines of its own language, over all their tokens. It does not compare with the perplexity of a prediction, which another model judges.
unigram perplexity: The held-out perplexity that the frequencies of tokens alone give, with no regard to order.
marker test: The surprisal of the next token when a hop's marker is left out, less that of the marker in its place.
minimal pairs: Grammatical sentences, each with a nearly equal ungrammatical one. A model is right if it finds the first likelier.
architecture: The kind of network, by its name in the transformers library.
checkpoint: A model as it stood after some steps of training.
step: One update of a model, on a small batch of text.
seed: The number that fixes a training's random choices. Runs with other seeds show how much is luck.
held-out: Kept out of training. Validation lines guide choices, and test lines give the final scores.
interval: The range in which the true value lies with 95% confidence, given in square brackets.
standard deviation: How far the seeds' scores typically lie from their mean, given after ±.
rank correlation: Whether two measures put the languages in the same order (1), in unrelated ones (0), or in opposite ones (−1).
p-value: How often chance alone would give a result as strong.
damage metric: A measure of the damage that a language does, which needs no trained model.
bits: A measure of information. One bit settles one fair coin toss.
signature: A line that names every setting behind a score, so that others can match it.
