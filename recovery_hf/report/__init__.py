"""The parts that reports and the demo are made of: a page, plots, and marked-up lines."""
