"""The CF conventions, which NetCDF files, Zarr stores and xarray share."""
