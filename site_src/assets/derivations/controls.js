// The controls under a live figure.

import { numberText } from "./chart.js";

/** An input that the reader can mend; its message is shown in the figure. */
export class BadInput extends Error {}

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const LARGEST = 1e40; // and 1/LARGEST the smallest; the grids of grid.js reach far beyond both

/** The number that a word is. If it is none, `instead` says what else was allowed. */
export function readNumber(word, instead = "") {
  const [digits, quoted] = [word.replaceAll("−", "-"), `“${word.slice(0, 20)}”`];
  if (!NUMBER.test(digits)) throw new BadInput(`${quoted} is not a number${instead}.`);
  if (/^0\d+$/.test(digits))
    throw new BadInput(`${quoted} is unclear: part the values with spaces, or drop the zeros.`);
  const size = Math.abs(digits);
  if (/^[^e]*[1-9]/i.test(digits) && !(size >= 1 / LARGEST && size <= LARGEST))
    throw new BadInput(`${quoted} is beyond a figure; the command “derivations fit” takes it.`);
  return Number(digits);
}

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (text, onclick) => element("button", { type: "button", onclick }, text);

export function group(title, kind, sliders) {
  const node = element("fieldset", {}, element("legend", {}, title), ...sliders.map((s) => s.node));
  node.dataset.kind = kind;
  return sliders.length ? [node] : [];
}

/** A slider over a list of stops, beside a box in which any number can be typed. */
export class Slider {
  constructor({ name, label, stops, value, whole }, changed) {
    Object.assign(this, { name, label, whole });
    this.range = element("input", { type: "range", name, min: 0, ariaLabel: label });
    // A box of type "number" would drop the comma of 0,5 in silence.
    this.box = element("input", { type: "text", ariaLabel: `${label}, as a number` });
    this.node = element(
      "div",
      { className: "slider" },
      element("span", {}, label),
      this.range,
      this.box,
    );
    this.node.dataset.name = name;
    this.set(value, stops);
    this.range.oninput = () => {
      this.set(this.stops[this.range.value]);
      changed(this);
    };
    this.box.remember = () => (this.accepted = this.box.value);
    this.box.discard = () =>
      this.box.value === this.accepted || this.set(Number(this.accepted.replaceAll("−", "-")));
    this.box.oninput = () => {
      this.place(Number(this.box.value.replaceAll("−", "-")));
      this.typed = this.box.value.trim();
      changed(this);
    };
  }

  get value() {
    if (this.typed === "") throw new BadInput(`Type a number for ${this.label}.`);
    return this.typed ? readNumber(this.typed) : this.held;
  }

  /** The value, for a figure whose formulas are vouched for only between the slider's ends. */
  get inside() {
    if (this.whole && this.value % 1) throw new BadInput(`${this.label} is a whole number.`);
    const ends = [this.stops[0], this.stops.at(-1)];
    if (this.value >= ends[0] && this.value <= ends[1]) return this.value;
    throw new BadInput(
      `${this.label} runs from ${ends.map((end) => numberText(end)).join(" to ")} here.`,
    );
  }

  /** New stops always include the value, so that the reader can return to it. */
  set(value, stops) {
    if (stops) this.stops = [...new Set([...stops, value])].sort((a, b) => a - b);
    this.range.max = this.stops.length - 1;
    this.accepted = this.box.value = String(Number(value.toPrecision(7)));
    this.place(value);
  }

  /** Other stops, and the text in the box as it is. */
  restop(stops) {
    const [text, typed] = [this.box.value, this.typed];
    this.set(this.value, stops);
    [this.box.value, this.typed] = [text, typed];
  }

  place(value) {
    [this.held, this.typed] = [value, null];
    const distances = this.stops.map((stop) => Math.abs(stop - value));
    this.range.value = distances.indexOf(Math.min(...distances));
    this.range.ariaValueText = numberText(value);
  }
}

/** A plot's sliders, with a function that gives their `current` values. */
export function slidersOf(program, changed) {
  const sliders = program.sliders.map((slider) => new Slider(slider, changed));
  const current = () => Object.fromEntries(sliders.map((slider) => [slider.name, slider.inside]));
  return { nodes: sliders.map((slider) => slider.node), current };
}

/** Puts controls under the charts, and returns a function that runs an action or says what is wrong. */
export function addControls(figure, ...parts) {
  const message = element("div", { className: "message", role: "alert" });
  const controls = element("div", { className: "controls" }, ...parts, message);
  figure.querySelector(".charts").after(controls);
  const labels = [...controls.querySelectorAll(".slider span")].map(
    (span) => span.textContent.length,
  );
  controls.style.setProperty("--label", `${Math.max(0, ...labels)}ch`);
  const boxes = controls.querySelectorAll("[type=text], textarea");

  // Whoever drags a slider has given up on the text that was refused.
  const discard = ({ target }) => {
    if (target.type === "range" && message.textContent)
      boxes.forEach((box) => box.discard(target.name));
  };
  controls.addEventListener("input", discard, { capture: true });
  return (action) => {
    try {
      action();
      message.textContent = "";
      boxes.forEach((box) => box.remember());
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      message.textContent = error.message;
    }
    figure.classList.toggle("refused", Boolean(message.textContent));
  };
}
