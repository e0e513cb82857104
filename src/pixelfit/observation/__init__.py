"""How the data came from the truth: operators, gaps and noise."""
