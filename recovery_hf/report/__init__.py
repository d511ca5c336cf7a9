"""The parts that reports and the demo are made of: a page, plots, and marked-up lines."""

# Someone waits for each parse, so the small pipeline is the default here.
PARSER = "en_core_web_sm"
