"""What images look like: the priors, and the regressions that apply them."""
