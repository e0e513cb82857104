"""Video files, a frame at a time, through PyAV."""
