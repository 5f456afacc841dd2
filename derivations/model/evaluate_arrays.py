"""The values of the vector and matrix nodes, registered with `evaluate`."""
