"""The sections of a study's report. Each is a function from `Results` to a `Section`."""
