"""Small treebanks for tests."""

# Each word is TEXT/HEAD/RELATION. `du=` opens a token of two words, and `~` is a space inside a word.
FRENCH = [
    (
        "Il parle du vieux chat.",
        "Il/2/nsubj parle/0/root du= de/6/case le/6/det vieux/6/amod chat/2/obl:arg ./2/punct",
    ),
    (
        "Elle paie 10 000 euros, dit-on.",
        "Elle/2/nsubj paie/0/root 10~000/4/nummod euros/2/obj ,/6/punct dit/2/parataxis "
        "-on/6/nsubj ./2/punct",
    ),
    ("Le chat est là.", "Le/2/det chat/4/nsubj est/4/cop là/0/root ./4/punct"),
]
JAPANESE = [
    ("猫が東京都で寝た。", "猫/5/nsubj が/1/case 東京都/5/obl で/3/case 寝/0/root た/5/aux 。/5/punct")
]


def write_treebank(path, sentences):
    blocks = []
    for text, words in sentences:
        rows, number = [f"# text = {text}"], 0
        for word in words.split():
            if word.endswith("="):
                rows.append("\t".join([f"{number + 1}-{number + 2}", word[:-1], *"________"]))
                continue
            form, head, relation = word.replace("~", " ").split("/")
            number += 1
            rows.append("\t".join([str(number), form, *"____", head, relation, *"__"]))
        blocks.append("\n".join(rows) + "\n\n")
    path.write_text("".join(blocks), encoding="utf-8")
    return str(path)
