"""Similar patches are draws from one Gaussian process."""
