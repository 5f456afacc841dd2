"""Completing the square in one unknown after another."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sympy as sp

from derivations.derive.algebra import NoRule
from derivations.derive.arrays.calculus import size_of, substitute, zero_like
from derivations.derive.arrays.densities import log_density, symbols, updated
from derivations.derive.arrays.spread import definite
from derivations.derive.arrays.squares import Normal, Quadratic, Square, complete, left_over
from derivations.derive.board import Board
from derivations.model.arrays import Rank, determinant, inverse, is_array, scaled, times
from derivations.model.families import Distribution, families


@dataclass(frozen=True)
class Eliminated:
    """The log-density as -½ Σ completed squares + remainder, which holds where it is `unique`.

    `plain` are the same squares before their parts were given names.
    """

    normals: tuple[Normal, ...]
    plain: tuple[Normal, ...]
    remainder: Quadratic
    unique: sp.Basic

    def log_volume(self, board: Board) -> sp.Expr:
        """The log of the integral of exp(-½ Σ completed squares): (2π)^(d/2) |H|^(-1/2) each."""
        return sp.Add(*(log_volume(board, normal) for normal in self.normals))


def log_volume(board: Board, normal: Normal) -> sp.Expr:
    precision = normal.precision
    size = determinant(precision) if is_array(precision) else precision
    logs = size_of(normal.unknown) * (sp.log(2) + sp.log(sp.pi)), -log_density(size, board.facts)
    return sp.Add(
        *(term / 2 for log in logs for term in sp.Add.make_args(sp.expand_mul(log, False)))
    )


def eliminate(
    board: Board, quadratic: Quadratic, locations: Sequence[sp.Expr], scale: sp.Expr
) -> Eliminated:
    normals, plain, conditions = [], [], []
    for location in locations:
        if not (holding := quadratic.holding(location)):
            raise NoRule
        plain.append(complete(holding, location, scale))
        normals.append(normal := _named(board, plain[-1], holding))
        conditions.append(_unique(board, normal, holding))
        others = tuple(square for square in quadratic.squares if not square.residual.has(location))
        quadratic = Quadratic(others + left_over(holding, normal), quadratic.rest)
    pieces = [replace(square, weight=sp.S.One).value for square in quadratic.squares]
    board.facts = board.facts.given(sp.And(*(sp.Ge(p, 0, evaluate=False) for p in pieces)))
    return Eliminated(tuple(normals), tuple(plain), quadratic, sp.And(*conditions))


def _named(board: Board, normal: Normal, holding: Sequence[Square]) -> Normal:
    """The last square is the prior's if there are several, and its symbols are the ones updated."""
    unknowns, unknown, last = symbols(board.model.unknowns), normal.unknown, holding[-1]
    if len(holding) == 1:
        wishes = [f"{unknown}_hat"]
    else:
        wishes = updated(board, last.at(unknown, zero_like(unknown)).residual, "m_n")
    if len(holding) > 1 and not normal.core.has(*unknowns):
        own = times(last.weight / normal.scale, last.metric if is_array(normal.core) else 1)
        default = "Lambda_n" if is_array(normal.core) else "kappa_n"
        core = board.name([f"{own}_n"] * bool(own.is_symbol) + [default], normal.core)
        normal = replace(normal, core=core, centre=times(inverse(core), normal.pull))
    if normal.centre.is_symbol or normal.centre.has(*unknowns):
        return normal
    return replace(normal, centre=board.name(wishes, normal.centre))


def _unique(board: Board, normal: Normal, holding: Sequence[Square]) -> sp.Basic:
    designs = [square.design(normal.unknown) for square in holding]
    if any(not is_array(design) and 0 not in board.facts.signs(design) for design in designs):
        return sp.true
    if len(holding) == 1 and is_array(designs[0]):
        return sp.Eq(Rank(scaled(designs[0])[1]), size_of(normal.unknown), evaluate=False)
    return definite(board, normal.core)


def normal_law(mean: sp.Expr, covariance: sp.Expr) -> Distribution:
    return families()["MultivariateNormal" if is_array(mean) else "Normal"](mean, covariance)


def t_law(df: sp.Expr, location: sp.Expr, scale: sp.Expr) -> Distribution:
    return families()["MultivariateT" if is_array(location) else "StudentT"](df, location, scale)


def back_substituted(normals: Sequence[Normal]) -> dict[sp.Expr, sp.Expr]:
    """Each unknown's centre, with the unknowns that were completed after it at theirs."""
    centres: dict[sp.Expr, sp.Expr] = {}
    for normal in reversed(normals):
        centres[normal.unknown] = substitute(normal.centre, centres)
    return centres
