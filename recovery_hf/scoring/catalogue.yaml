# `measures` is one of:
#   recovery      a prediction against its original
#   output        a prediction by itself, so a line that was never decoded has no value
#   damage        a perturbed line against its original; `better` is then the side of less damage
#   information   a line's probability under a model
# `better` is left out where the aim is the original's own value. `module` is the folder in metrics/.
#
# `needs` is one of:
#   parser        it parses the predictions
#   trees         the originals' trees: their own, or else a parser's
#   model         a causal language model
#   inputs        the perturbed lines
#
# The other fields are false unless given:
#   default               computed when no metric is named, if what it needs can be had
#   headline              shown in short tables and in figures
#   paper                 the recovery paper's variant, given by default only under `convention: paper`
#   only_by_name          its module's name does not stand for it
#   lines_at_checkpoints  a study keeps each line's value at every checkpoint, not only at the last
#   duplicate             it adds nothing to the other metrics, so tables leave it out

exact_match:
  title: exact match
  definition: The share of predictions that read the same as the original, character for character.
  measures: recovery
  better: higher
  module: recovery_match
  default: true
  headline: true
  lines_at_checkpoints: true

bleu:
  title: BLEU
  definition: How many runs of one to four words a prediction shares with the original, from 0 to 1.
  measures: recovery
  better: higher
  module: recovery_match
  default: true
  headline: true

paper_bleu:
  title: BLEU (paper)
  definition: The recovery paper's BLEU, under which a line of fewer than four words cannot reach 1.
  measures: recovery
  better: higher
  module: recovery_match
  default: true
  headline: true
  paper: true
  only_by_name: true

corpus_bleu:
  title: corpus BLEU
  definition: BLEU from the counts of all lines together, from 0 to 100.
  measures: recovery
  better: higher
  module: recovery_match

chrf:
  title: chrF
  definition: How many runs of one to six characters the predictions share with the originals, from 0 to 100.
  measures: recovery
  better: higher
  module: recovery_match
  only_by_name: true

missing_word_rate:
  title: missing word rate
  definition: The share of the original's words that the prediction lacks.
  measures: recovery
  better: lower
  module: recovery_match

extra_word_rate:
  title: extra word rate
  definition: The share of the prediction's words that the original lacks.
  measures: recovery
  better: lower
  module: recovery_match

arcs_restored:
  title: arcs restored
  definition: The share of the original's words that stand on the same side of their head, and as far from it.
  measures: recovery
  better: higher
  module: arcs_restored
  needs: trees
  default: true
  headline: true
  lines_at_checkpoints: true

f1:
  title: triple F1
  definition: How far the prediction and the original have the same dependency arcs, from 0 to 1.
  measures: recovery
  better: higher
  module: dependency_triple_f1
  needs: parser
  default: true
  headline: true
  lines_at_checkpoints: true

precision:
  title: triple precision
  definition: The share of the prediction's dependency arcs that the original has too.
  measures: recovery
  better: higher
  module: dependency_triple_f1
  needs: parser

recall:
  title: triple recall
  definition: The share of the original's dependency arcs that the prediction has too.
  measures: recovery
  better: higher
  module: dependency_triple_f1
  needs: parser

adl:
  title: output ADL
  definition: Average dependency length, or how far a word of the output stands from its head.
  measures: output
  module: average_dependency_length
  needs: parser
  default: true
  headline: true

perplexity:
  title: perplexity
  definition: How surprised a language model is by a line, averaged over lines.
  measures: output
  better: lower
  module: naturalness
  needs: model
  default: true
  headline: true

median_perplexity:
  title: median perplexity
  definition: The perplexity of the middle line, which a few odd lines cannot move.
  measures: output
  better: lower
  module: naturalness
  needs: model

corpus_perplexity:
  title: corpus perplexity
  definition: The perplexity of all lines together, with every token weighing the same.
  measures: output
  better: lower
  module: naturalness
  needs: model

excess_copying:
  title: excess copying
  definition: How much more of the input's word pairs the prediction repeats than the original does.
  measures: recovery
  module: recovery_match
  needs: inputs
  default: true

accuracy:
  title: probe accuracy
  definition: One less the share of characters that must be edited to reach the original.
  measures: recovery
  better: higher
  module: probe_accuracy

exact_input_adl:
  title: input ADL
  definition: How far a word stands from its head in the perturbed line, on average.
  measures: damage
  better: lower
  module: arc_survival
  needs: trees
  headline: true

exact_pooled_input_adl:
  title: pooled input ADL
  definition: The mean length of all arcs together, so that a long line weighs more than a short one.
  measures: damage
  better: lower
  module: arc_survival
  needs: trees
  headline: true

exact_surviving_arcs:
  title: surviving arcs
  definition: The share of arcs that still point the same way, which is the same as direction kept.
  measures: damage
  better: higher
  module: arc_survival
  needs: trees
  duplicate: true

exact_arcs_seen:
  title: arcs seen
  definition: The share of arcs that are measured, which is all of them when the order is followed.
  measures: damage
  better: higher
  module: arc_survival
  needs: trees
  duplicate: true

exact_direction_kept:
  title: direction kept
  definition: The share of arcs whose word stays on the same side of its head.
  measures: damage
  better: higher
  module: arc_survival
  needs: trees
  headline: true

exact_length_kept:
  title: length kept
  definition: The share of arcs that keep their length.
  measures: damage
  better: higher
  module: arc_survival
  needs: trees
  headline: true

exact_both_kept:
  title: both kept
  definition: The share of arcs that keep both their direction and their length.
  measures: damage
  better: higher
  module: arc_survival
  needs: trees

paper_input_adl:
  title: input ADL (paper)
  definition: The mean length of the original's arcs in the perturbed line, over words found by their text.
  measures: damage
  better: lower
  module: arc_survival
  needs: trees
  headline: true
  paper: true

paper_surviving_arcs:
  title: arc F-score (paper)
  definition: The recovery paper's "surviving arcs", 2r / (1 + r), where r is the share of arcs that are found by their text and point the same way.
  measures: damage
  better: higher
  module: arc_survival
  needs: trees
  headline: true
  paper: true

paper_arcs_seen:
  title: arcs seen (paper)
  definition: The share of arcs with both words found, by their text, in the perturbed line.
  measures: damage
  better: higher
  module: arc_survival
  needs: trees
  paper: true

input_perplexity:
  title: input perplexity
  definition: How surprised a language model is by a perturbed line, averaged over lines.
  measures: damage
  better: lower
  module: naturalness
  needs: model
  headline: true

local_entropy_m2:
  title: 2-local entropy
  definition: How hard a token, word or character of a held-out line is to guess from the one before it, in bits.
  measures: damage
  better: lower
  headline: true

local_entropy_m3:
  title: 3-local entropy
  definition: How hard a token, word or character of a held-out line is to guess from the two before it, in bits.
  measures: damage
  better: lower

local_entropy_m4:
  title: 4-local entropy
  definition: How hard a token, word or character of a held-out line is to guess from the three before it, in bits.
  measures: damage
  better: lower
  headline: true

local_entropy_m5:
  title: 5-local entropy
  definition: How hard a token, word or character of a held-out line is to guess from the four before it, in bits.
  measures: damage
  better: lower

bits:
  title: bits
  definition: What a trained model still needs to pick out the original line, given the perturbed one.
  measures: information
  better: lower

pmi:
  title: PMI (bits)
  definition: Pointwise mutual information, or how much a sentence's scrambled words tell about the sentence.
  measures: information
  better: higher
  module: word_order_pmi

pmi_per_word:
  title: PMI per word
  definition: A sentence's PMI divided by its number of words, in bits.
  measures: information
  better: higher
  module: word_order_pmi

order_information:
  title: order information
  definition: The bits that a reordering model needs to pick a sentence's order, given its words.
  measures: information
  better: lower
  module: word_order_pmi

redundancy:
  title: redundancy
  definition: The share of a sentence's order that its words alone give away, from 0 if a blind guess does as well to 1 if they settle the order.
  measures: information
  better: higher
  module: word_order_pmi

log2_q:
  title: log2 q (bits)
  definition: The log probability of a sentence, given its scrambled words.
  measures: information
  better: higher
  module: word_order_pmi

log2_p:
  title: log2 p (bits)
  definition: The log probability of a sentence, given nothing.
  measures: information
  better: higher
  module: word_order_pmi
