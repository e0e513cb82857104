"""From file to file: one, many, in chunks, or a video."""
