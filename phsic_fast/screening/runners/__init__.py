"""Where the tiles run: on threads, or on a Dask cluster."""
