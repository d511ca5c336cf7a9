"""Moved to `search`."""

from recovery_hf.decoding.search import bag_search as bag_search
