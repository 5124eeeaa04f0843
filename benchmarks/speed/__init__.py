"""Wall time and peak memory of whole processes, beside peers. Run it with `make benchmark`."""
