from recovery_hf.pairs.files import pair_from_text as typed_pair  # noqa: F401
