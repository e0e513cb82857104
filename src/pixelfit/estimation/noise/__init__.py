"""The noise of an input, measured on the input itself."""
