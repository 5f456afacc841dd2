// A coin that the reader flips. Its program is written by figures/plots.py.

import { redraw } from "./chart.js";
import { addControls, element, Slider } from "./controls.js";
import { along, reading, valueOf } from "./plot.js";

export function enliven(figure, { luck, most, heights, chance, layers, ...program }) {
  const sliders = program.sliders.map((slider) => new Slider(slider, () => attempt(draw)));
  const button = (text, kept, more) => {
    const onclick = () => {
      luck = [...luck.slice(0, kept), ...Array.from({ length: more }, Math.random)].slice(0, most);
      attempt(draw);
    };
    return element("button", { type: "button", onclick }, text);
  };
  const buttons = [
    button("Flip", most, 1),
    button("Flip 10", most, 10),
    button("Flip 100", most, 100),
  ];
  const attempt = addControls(
    figure,
    element("div", {}, ...buttons, button("Start again", 0, 1)),
    ...sliders.map((slider) => slider.node),
  );
  figure.querySelector(".readings").ariaLive = "polite";

  // Each flip keeps its random number, so moving the truth turns flips over one at a time.
  function draw() {
    const values = Object.fromEntries(sliders.map((slider) => [slider.name, slider.inside]));
    const p = valueOf(chance, values);
    let heads = 0;
    const points = luck.map((u, i) => ({ n: i + 1, "#ones": (heads += u < p) }));
    const x = points.map(({ n }) => n);
    const series = layers.map((layer) => ({ x, ...along(layer, values, points) }));
    const readings = [
      { value: heads, text: `${heads} of ${luck.length}` },
      ...series.slice(1).map(({ y }) => reading(y.at(-1))),
    ];
    redraw(figure, {
      over: [0, Math.max(luck.length, 10)],
      heights,
      whole: true,
      series,
      readings,
    });
    for (const flip of buttons) flip.disabled = luck.length === most;
  }
}
