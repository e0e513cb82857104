"""Compilation, vector arithmetic, small linear algebra, tiles and threads."""
