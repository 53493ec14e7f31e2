"""Workers on other machines, through Dask. Only `options` may be imported without `--cluster`."""
