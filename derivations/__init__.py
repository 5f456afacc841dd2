"""Maximum likelihood, MAP and Bayesian estimates: derived by SymPy, verified numerically."""
