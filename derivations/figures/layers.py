"""What a page asks a plot to draw. A formula is read only once the plot's axis is known."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from contourpy import contour_generator

from derivations.errors import InputError, suggestion
from derivations.estimates.fit import Fit
from derivations.figures.chart import ROLES, Mark, Series
from derivations.figures.formulas import Formula, Given, Reader, Text
from derivations.figures.javascript import literal
from derivations.figures.programs import compiled
from derivations.formula.arrays import is_array
from derivations.model.sample import Array, Values
from derivations.model.targets import Target

_ROLE_OF = {
    **{kind: kind for kind in ("prior", "likelihood", "posterior", "mle", "map")},
    **dict.fromkeys(
        ("log_posterior", "posterior_mean", "predictive", "predictive_mean"), "posterior"
    ),
    "log_likelihood": "likelihood",
}


@dataclass(frozen=True)
class Layer:
    """`texts` gives the parts of a Series (y, and perhaps base or x), or the x of a single number.

    A contour is where y is 0, on a `grid` of two names: that of the axis, and then the vertical.
    """

    shape: Literal["line", "band", "dots", "stems", "contour", "mark", "reading"]
    fit: Fit
    texts: Mapping[str, Text]
    label: str
    role: str
    given: Given
    scaled: bool = False
    grid: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.fit, Fit):
            raise InputError('a layer starts with a fit, as in curve(m.example(), "likelihood")')
        if self.role not in ROLES:
            raise InputError(f"role: use one of {', '.join(ROLES)}{suggestion(self.role, ROLES)}")

    def read(self, moving: tuple[str, ...], counted: bool = False) -> "ReadLayer":
        reader = Reader(self.fit, (*moving, *self.grid), self.given)
        formulas = {part: reader.formula(text, counted) for part, text in self.texts.items()}
        if any(is_array(formula.expression) for formula in formulas.values()):
            raise InputError("a plot shows numbers, not vectors; take an entry, as in map.w[1]")
        return ReadLayer(self, formulas, moving[0])


@dataclass(frozen=True)
class ReadLayer:
    layer: Layer
    formulas: Mapping[str, Formula]
    axis: str

    def drawn(self, values: Values, points: Array) -> Series | Mark:
        layer = self.layer
        if layer.shape == "contour":
            return self._contour(values)
        along = {self.axis: points[:, None]} if layer.shape in ("line", "band") else {}
        if not along and self.follows([self.axis]):
            raise InputError(f"a {layer.shape} has one place, so give {self.axis} a value")
        parts = {part: formula({**values, **along}) for part, formula in self.formulas.items()}
        if layer.shape not in ("dots", "stems") and any(
            p.shape[-1:] > (1,) for p in parts.values()
        ):
            raise InputError("only dots can show each row; a new value of x is x_new")
        if layer.shape == "mark" or layer.shape == "reading":
            return Mark(layer.role, layer.label, parts["x"].item())
        x, y, base = np.broadcast_arrays(
            parts.get("x", points).ravel(), parts["y"].ravel(), np.ravel(parts.get("base", 0.0))
        )
        y = y / y[np.isfinite(y)].max(initial=1e-300) if layer.scaled else y
        return Series(layer.shape, layer.role, layer.label, x, y, base)

    def _contour(self, values: Values) -> Series:
        grid, mesh = self.layer.grid, np.meshgrid(*self.layer.grid.values())
        at = {name: places.reshape(-1, 1) for name, places in zip(grid, mesh, strict=True)}
        z = np.broadcast_to(self.formulas["y"]({**values, **at}), (mesh[0].size, 1))
        finder = contour_generator(mesh[0], mesh[1], z.reshape(mesh[0].shape), line_type="Separate")
        lines: Any = finder.lines(0)
        gap = np.full((1, 2), np.nan)
        x, y = np.vstack([gap, *(np.vstack([line, gap]) for line in lines)]).T
        return Series("line", self.layer.role, self.layer.label, x, y)

    def follows(self, names: Collection[str]) -> bool:
        return any(formula.needs.intersection(names) for formula in self.formulas.values())

    def is_written_out(self, sliders: Collection[str]) -> bool:
        return self.layer.shape == "reading" or self.layer.shape == "mark" and self.follows(sliders)

    def program(self, drawn: Series | Mark, sliders: Collection[str]) -> dict[str, Any]:
        """For `plot.js`: code if a slider moves the layer, and otherwise its points."""
        layer = self.layer
        if not self.follows(sliders):
            return fixed(drawn) | {"shape": layer.shape}
        what = layer.label or " and ".join(map(str, layer.texts.values()))
        grid = {name: places.tolist() for name, places in layer.grid.items()}
        own = {"shape": layer.shape, "scaled": layer.scaled, "grid": grid}
        return own | compiled(self.formulas, sliders, what)


def fixed(drawn: Series | Mark) -> dict[str, Any]:
    """The program of what no slider moves."""
    if isinstance(drawn, Mark):
        return {"fixed": literal({"x": drawn.x})}
    short = np.vectorize(lambda number: float(f"{number:.7g}"), otypes=[float])
    parts = {"x": drawn.x, "y": drawn.y, "base": np.broadcast_to(drawn.base, drawn.y.shape)}
    return {"fixed": literal({part: short(numbers).tolist() for part, numbers in parts.items()})}


def curve(
    fit: Fit, y: Text, /, label: str = "", role: str = "", scaled: bool = False, **given: Text
) -> Layer:
    """A formula along the axis; if `scaled`, divided by its largest value in view."""
    return Layer("line", fit, {"y": y}, label, role or _role_of(y), given, scaled)


def band(
    fit: Fit, low: Text, high: Text, /, label: str = "", role: str = "posterior", **given: Text
) -> Layer:
    return Layer("band", fit, {"y": high, "base": low}, label, role, given)


def mark(fit: Fit, x: Text, /, label: str = "", role: str = "", **given: Text) -> Layer:
    return Layer("mark", fit, {"x": x}, label, role or _role_of(x), given)


def reading(fit: Fit, value: Text, /, label: str = "", role: str = "", **given: Text) -> Layer:
    """A number that is written out under the chart."""
    return Layer("reading", fit, {"x": value}, label, role or _role_of(value), given)


def dots(
    fit: Fit, x: Text, y: Text, /, label: str = "", role: str = "plain", **given: Text
) -> Layer:
    """One dot, or one for each row if the formulas mention columns."""
    return Layer("dots", fit, {"x": x, "y": y}, label, role, given)


def _role_of(formula: Text) -> str:
    """A bare target has the colour that it has everywhere else."""
    return _ROLE_OF.get(Target.parse(str(formula)).kind, "plain")
