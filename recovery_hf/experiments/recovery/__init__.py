"""A grid of runs, their scores and the analyses of them."""
