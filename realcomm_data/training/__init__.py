"""Training mixtures and the reference detector."""
