"""The paper "When does word order matter and when doesn't it?", from corpus to report."""
