"""Files larger than memory, read and written a block at a time."""
