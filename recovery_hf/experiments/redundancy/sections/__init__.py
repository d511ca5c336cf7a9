"""The report's sections. Figures and tables are named for their numbers in the paper."""
