"""The quantities that a result, a step or a claim can be about."""

from typing import NamedTuple

# kind -> what it is. ℓ is the log-likelihood, and g = ℓ + log prior.
KINDS = {
    "support": "the condition on the unknowns outside which the likelihood is zero",
    "likelihood": "the likelihood",
    "log_likelihood": "the log-likelihood",
    "score": "the score",
    "curvature": "the second derivative of the log-likelihood",
    "newton": "one Newton step towards the MLE",
    "mle": "the MLE",
    "fisher": "the Fisher information of one observation",
    "mle_bias": "the bias of the MLE",
    "mle_var": "the variance of the MLE",
    "prior": "the prior",
    "joint": "the prior times the likelihood",
    "log_posterior": "the log-posterior",
    "posterior_score": "the derivative of the log-posterior",
    "posterior_curvature": "the second derivative of the log-posterior",
    "map": "the MAP estimate",
    "conditional": "the posterior given the other unknowns",
    "posterior": "the posterior",
    "posterior_mean": "the posterior mean",
    "posterior_var": "the posterior variance",
    "evidence": "the evidence",
    "log_evidence": "the log-evidence",
    "predictive_integrand": "the density of a new row times the posterior",
    "predictive": "the posterior predictive",
}


class Target(NamedTuple):
    """`mle.theta` is Target("mle", "theta"); `log_evidence` has no unknown."""

    kind: str
    unknown: str = ""

    @classmethod
    def parse(cls, text: str) -> "Target":
        kind, _, unknown = text.strip().partition(".")
        return cls(kind, unknown)

    def __str__(self) -> str:
        return f"{self.kind}.{self.unknown}" if self.unknown else self.kind
