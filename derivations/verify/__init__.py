"""Holds formulas, the engine's or a user's, against numbers that come from the density alone."""
