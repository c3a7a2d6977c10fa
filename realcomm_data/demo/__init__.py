"""A small simulated corpus, taken through the whole toolkit."""
