# GOING
def scoring_caveats(pairs: object, signatures: object) -> list[str]:
    return []
