"""Where the partitions run: in this process, or on Dask workers."""
