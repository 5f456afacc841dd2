"""Optima and integrals from the density of a row and the prior alone."""
