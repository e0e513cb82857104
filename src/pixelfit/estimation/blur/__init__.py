"""The point-spread function: from stars and beads, from a measurement, or from edges alone."""
