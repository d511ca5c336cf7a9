"""The recovery paper's nine claims, put to a study's results. `criteria.py` says what decides each."""
