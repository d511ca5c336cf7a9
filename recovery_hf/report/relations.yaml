# The relations of Universal Dependencies and of spaCy's English and German pipelines, in words.
acl: clause on a noun
acomp: predicate adjective
advcl: adverbial clause
advmod: adverb
ag: genitive
agent: agent
amod: adjective
appos: apposition
attr: predicate noun
aux: auxiliary
auxpass: passive auxiliary
case: case marker
cc: conjunction
ccomp: complement clause
cd: conjunction
cj: conjunct
clf: classifier
compound: compound
conj: conjunct
cop: copula
cp: complementiser
csubj: clausal subject
da: dative object
dative: indirect object
dep: unclassified
det: determiner
discourse: discourse word
dobj: object
expl: expletive
fixed: fixed expression
flat: part of a name
intj: interjection
iobj: indirect object
mark: subordinator
mnr: modifier after a noun
mo: modifier
neg: negation
ng: negation
nk: part of a noun phrase
nmod: noun modifier
npadvmod: adverbial noun
nsubj: subject
nsubjpass: passive subject
nummod: numeral
oa: accusative object
obj: object
obl: oblique
oc: clausal object
oprd: object predicate
parataxis: parataxis
pcomp: clause after a preposition
pd: predicate
pnc: part of a name
pobj: noun after a preposition
poss: possessor
preconj: first conjunction
predet: predeterminer
prep: preposition
prt: particle
punct: punctuation
quantmod: modifier of a number
rc: relative clause
relcl: relative clause
sb: subject
svp: verb prefix
vocative: vocative
xcomp: open complement
