"""One sentence at a time: in a terminal, in a notebook, and in the demo."""

# Someone waits for each parse, so the small pipeline is the default here.
PARSER = "en_core_web_sm"
