"""How the data came from the truth: the model, its operators and its kinds of noise."""
