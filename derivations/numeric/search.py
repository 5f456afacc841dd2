"""The global maximum of a surface.

An unknown that is whole, or in which the objective has kinks or edges that the data place, is
searched along its line, each value there being the maximum over the unknowns after it. Newton's
method takes the smooth ones together. Where it finds no clear peak, the unknown in which the
objective is flattest gets a line too, since a line can tell a ridge from a limit.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from derivations.model.ranges import Scalars
from derivations.model.sample import Array
from derivations.numeric import corners, vectors
from derivations.numeric.outcomes import Inconclusive, Point, Summit
from derivations.numeric.smooth import has_collapsed, highest_points, survey
from derivations.numeric.summit import Top, highest, tops
from derivations.numeric.surface import Surface, in_parts, repeated, taken
from derivations.numeric.switches import slope_and_offset

MAX_LINES = 3


def is_number(surface: Surface, name: str) -> bool:
    return isinstance(surface.ranges[name], Scalars)


def is_rough(surface: Surface, name: str) -> bool:
    return is_number(surface, name) and (
        surface.ranges[name].discrete
        or any(
            switch.kind == "kink" or switch.has_rows or not slope_and_offset(switch.gap, name)
            for switch in surface.deciding(name, ())
        )
    )


def summits(surface: Surface, names: Sequence[str]) -> list[Summit]:
    """Every place of the supremum; none if the surface is -∞ throughout."""
    names = sorted(names, key=lambda u: (not surface.ranges[u].discrete, not is_rough(surface, u)))
    if sum(is_rough(surface, name) for name in names) > MAX_LINES:
        raise Inconclusive(
            f"more than {MAX_LINES} unknowns are whole numbers or meet kinks or edges"
        )
    found = _summits(surface, names, {})
    numbers = [u for u in names if is_number(surface, u) and not surface.ranges[u].discrete]
    if (
        len(names) > 1
        and found
        and found[0].point
        and np.isfinite(np.hstack([np.ravel(x) for x in found[0].point.values()])).all()
    ):
        if found[0].value < np.inf or not found[0].tending:
            return corners.endless(surface, numbers, found[0].point) or found
    return found


def _needs_line(surface: Surface, names: Sequence[str]) -> bool:
    return is_rough(surface, names[0]) or (len(names) == 1 and is_number(surface, names[0]))


def _summits(surface: Surface, names: Sequence[str], fixed: Point) -> list[Summit]:
    if _needs_line(surface, names):
        return _along(surface, names, fixed)
    if not all(is_number(surface, name) for name in names):
        return vectors.summits(surface, names, repeated(fixed, 1))
    seen = survey(surface, names, repeated(fixed, 1))
    best = seen.climbs[[0]]
    point = seen.space.single(best.z[0])
    if has_collapsed(seen.space, seen.start, best, seen.peaked[0]):
        return corners.endless(surface, names, {**fixed, **point}) or [Summit({}, np.inf)]
    if clear := seen.summits():
        return clear
    if len(names) > 2 * MAX_LINES:
        return vectors.summits(surface, names, repeated(fixed, 1))
    if growing := corners.endless(surface, names, {**fixed, **point}):
        return growing
    flattest = names[int((np.abs(best.frame[0]).max(axis=1) / seen.scales).argmax())]
    return _along(surface, sorted(names, key=lambda name: name != flattest), fixed)


def _profile(
    surface: Surface, names: Sequence[str], given: Point, size: int
) -> tuple[Array, Point]:
    """For each given point, the largest value over the names and where it is."""
    if not _needs_line(surface, names):
        return highest_points(surface, names, given, size)
    values, x = highest(surface.line(names, given, size, _profile_values))
    point = {names[0]: x}
    return values, point | (
        _profile(surface, names[1:], given | point, size)[1] if names[1:] else {}
    )


def _profile_values(surface: Surface, names: Sequence[str], given: Point, size: int) -> Array:
    def part(given: Point, size: int) -> Array:
        if _needs_line(surface, names):
            return highest(surface.line(names, given, size, _profile_values))[0]
        return highest_points(surface, names, given, size)[0]

    return in_parts(part, given, size)


def _along(surface: Surface, names: Sequence[str], fixed: Point) -> list[Summit]:
    name, *rest = names

    def best_with(x: Array) -> Point:
        given = repeated(fixed, len(x)) | {name: x}
        return given | (_profile(surface, rest, given, len(x))[1] if rest else {})

    def assess(x: Array) -> tuple[Array, Array]:
        return tuple(np.broadcast_arrays(*surface.log_and_noise(best_with(x)), x)[:2])  # type: ignore[return-value]

    def roughly(top: Top) -> Point:
        return {key: taken(best_with(np.array([top.near])), 0)[key] for key in rest} | {name: top.x}

    found = []
    for top in tops(surface.line(names, repeated(fixed, 1), 1, _profile_values), assess):
        tending = () if top.reached and (top.value < np.inf or not top.boundary) else (name,)
        own = Summit({}, top.value, top.boundary, top.kink, tending)
        if top.last:
            found.append(replace(own, point=roughly(top), last=roughly(top.last), tending=()))
        elif not rest or tending or top.value == np.inf:
            found.append(replace(own, point=roughly(top)))
        else:
            inner = _summits(surface, rest, {**fixed, name: top.near})
            found += [_joined(own, {name: top.x}, summit) for summit in inner]
    return found


def _joined(outer: Summit, place: Point, inner: Summit) -> Summit:
    return replace(
        inner,
        point={**inner.point, **place} if inner.point else {},
        last=inner.last and {**inner.last, **place},
        boundary=outer.boundary or inner.boundary,
        kink=outer.kink or inner.kink,
    )
