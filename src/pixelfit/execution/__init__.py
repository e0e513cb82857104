"""Running a checked request: fit once, then restore region by region, on threads or on Dask."""
