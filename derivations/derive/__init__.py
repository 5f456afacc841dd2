"""The SymPy derivations."""
