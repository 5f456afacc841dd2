"""Each job of the product, timed beside its peer. Run them with `make bench`."""
