"""One module a format. Modules whose names start with an underscore are shared by several."""
