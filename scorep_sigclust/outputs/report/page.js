// Adds zooming, values under the pointer and looking up a rank. The page is complete without it.
// Text from a trace is only ever written with textContent or append.
"use strict";

const MOST_ZOOM = 400;
const LEAST_DRAG_PIXELS = 4; // a shorter drag is a click
const LABEL_PIXELS = 75; // the room for a time on an axis
const LEAST_LABELLED_PIXELS = 44; // a narrower call gets no name
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function make(name, className, text = "") {
  return Object.assign(document.createElement(name), { className, textContent: text });
}

// Returns the factor from seconds and the unit's name, as time_unit in text.py does.
function timeUnit(seconds) {
  return [[1, "s"], [1e3, "ms"], [1e6, "µs"]].find(([factor]) => seconds * factor >= 0.9995) || [1e9, "ns"];
}

const grouped = (value, decimals = 0) =>
  value.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
const figure = (value) => (value >= 99.95 || !value ? grouped(value) : value.toPrecision(3));

function duration(seconds) {
  const [factor, unit] = timeUnit(seconds);
  return `${figure(seconds * factor)} ${unit}`;
}

// Spells a moment, with the digits that tell it from one that is `precision` later.
function moment(seconds, precision, latest) {
  const [factor, unit] = timeUnit(latest);
  const decimals = clamp(-Math.floor(Math.log10(precision * factor) + 1e-9), 0, 9);
  return `${grouped(seconds * factor, decimals)} ${unit}`;
}

// Maps a value from one ascending list of points to another, linearly between the points.
function interpolate(value, from, to) {
  const next = from.findIndex((edge) => edge > value);
  if (next === -1) return to.at(-1);
  if (next === 0) return to[0];
  const share = (value - from[next - 1]) / (from[next] - from[next - 1]);
  return to[next - 1] + share * (to[next] - to[next - 1]);
}

// Returns the value that a line of charts.py has at some share of its width, or undefined in a gap.
function valueAt(path, share) {
  const step = share / Number(path.getAttribute("transform").match(/\(([^ ]+)/)[1]);
  let reached = 0;
  for (const [, moved, value, length] of path.getAttribute("d").matchAll(/(?:M(\d+) |V)([^hHV]+)h(\d+)/g)) {
    if (moved) reached = Number(moved);
    if (step < reached) return undefined;
    reached += Number(length);
    if (step < reached) return Number(value);
  }
}

// Returns the bars that a path of lanes.py draws: a start and a length each, as shares of the drawing's width.
function barsOf(path) {
  const width = path.ownerSVGElement.viewBox.baseVal.width;
  let reached = 0;
  return [...path.getAttribute("d").matchAll(/m(-?\d+) 0h(\d+)/g)].map(([, gap, length]) => {
    reached += Number(gap) + Number(length);
    return [(reached - length) / width, length / width];
  });
}

// Writes the names into the bars that are wide enough, when a lane shows `shown` of its width from `passed` on.
function labelLane(drawing, passed, shown) {
  const labels = [];
  for (const path of all("path:not(.wait)", drawing)) {
    for (const [start, length] of barsOf(path)) {
      const left = Math.max(start, passed);
      const width = Math.min(start + length, passed + shown) - left;
      if (width * drawing.clientWidth < LEAST_LABELLED_PIXELS) continue;
      const label = make("code", "", path.dataset.label);
      label.style.left = `${100 * left}%`;
      label.style.width = `${100 * width}%`;
      labels.push(label);
    }
  }
  drawing.parentNode.replaceChildren(drawing, ...labels);
}

// Returns a line for each call or wait at some share of a lane, which is so many seconds long.
function describeCalls(drawing, share, seconds) {
  const lines = [];
  for (const path of all("path", drawing)) {
    const bar = barsOf(path).find(([start, length]) => start <= share && share < start + length);
    if (bar) lines.push(`${path.dataset.label}: ${duration(bar[1] * seconds)}`);
  }
  return lines;
}

// Returns a line for each curve that has a value at some share of a drawing's width.
function describeValues(drawing, share) {
  const unit = drawing.dataset.unit;
  const lines = [];
  let below = 0;
  for (const path of all("path", drawing).reverse()) {
    const label = path.dataset.label;
    const value = valueAt(path, share);
    if (value === undefined) continue;
    if (unit === "stacked") lines.push(`${label}: ${value - below}%`);
    else if (unit === "%") lines.push(`${label}: ${value}%`);
    else lines.push(`${label}: ${figure(value)} ${unit}`);
    below = value;
  }
  return lines;
}

const tip = make("div", "tip");
tip.hidden = true;
document.body.append(tip);

// A chart that `zoomable` in axes.py has made. It runs in one unit, "seconds" or "steps". `whole` is its range
// in that unit, and `view` the part that shows. If it knows both units, `edges` has the seconds of `steps`.
class Chart {
  constructor(element) {
    const facts = element.dataset;
    this.element = element;
    this.unit = facts.unit;
    this.whole = [Number(facts.start), Number(facts.end)];
    this.view = this.whole;
    this.edges = facts.edges?.split(" ").map(Number);
    this.stride = Number(facts.stride ?? 1);
    this.steps = this.edges?.map((_, place) => Math.min(place * this.stride, facts.count));
    this.isLinked = element.classList.contains("linked");
    this.addControls();
    all(".pane", element).forEach((pane) => this.watch(pane));
    this.show(...this.whole);
  }

  // Converts between seconds and steps.
  convert(value, from, to) {
    if (from === to) return value;
    return to === "steps" ? interpolate(value, this.edges, this.steps) : interpolate(value, this.steps, this.edges);
  }

  addControls() {
    const controls = make("p", "controls");
    const scaled = (factor, shift) => () => {
      const [start, end] = this.view;
      const length = end - start;
      const middle = start + length * (0.5 + shift);
      this.zoom(middle - (length * factor) / 2, middle + (length * factor) / 2);
    };
    for (const [text, label, action] of [
      ["+", "Zoom in", scaled(0.5, 0)],
      ["−", "Zoom out", scaled(2, 0)],
      ["←", "Earlier", scaled(1, -0.5)],
      ["→", "Later", scaled(1, 0.5)],
      ["All", "Show all", () => this.zoom(...this.whole)],
    ]) {
      controls.append(Object.assign(make("button", "", text), { title: label, ariaLabel: label, onclick: action }));
    }
    controls.prepend(make("small", "", "Drag to zoom"));
    this.element.prepend(controls);
  }

  // Lets the pointer read values in a pane, and drag over it to zoom.
  watch(pane) {
    const selection = make("div", "selection");
    let pressed = null;
    const offset = (event) => clamp(event.clientX - pane.getBoundingClientRect().left, 0, pane.clientWidth);
    const at = (pixels) => this.view[0] + (pixels / pane.clientWidth) * (this.view[1] - this.view[0]);
    const release = () => {
      pressed = null;
      selection.remove();
    };
    pane.onpointerdown = (event) => {
      if (event.button) return;
      pressed = offset(event);
      pane.setPointerCapture(event.pointerId);
      this.explain(pane, at(pressed), event);
    };
    pane.onpointermove = (event) => {
      this.explain(pane, at(offset(event)), event);
      if (pressed === null) return;
      selection.style.left = `${Math.min(pressed, offset(event))}px`;
      selection.style.width = `${Math.abs(pressed - offset(event))}px`;
      pane.append(selection);
    };
    pane.onpointerup = (event) => {
      const ends = [pressed ?? offset(event), offset(event)].sort((one, other) => one - other);
      if (ends[1] - ends[0] >= LEAST_DRAG_PIXELS) this.zoom(...ends.map(at));
      release();
    };
    pane.onpointercancel = release;
    pane.onpointerleave = (event) => (tip.hidden = event.pointerType !== "touch");
    pane.ondblclick = () => this.zoom(...this.whole);
    // The browser's own tooltips are for readers without scripts, and would cover ours.
    for (const title of all("title", pane)) {
      title.parentNode.dataset.label = title.textContent;
      title.remove();
    }
  }

  // Shows a range here, and the same stretch of the run in the linked charts.
  zoom(start, end) {
    this.show(start, end);
    if (!this.isLinked) return;
    const isWhole = this.view[1] - this.view[0] >= (this.whole[1] - this.whole[0]) * (1 - 1e-9);
    const seconds = this.view.map((value) => this.convert(value, this.unit, "seconds"));
    for (const other of charts.filter((chart) => chart.isLinked && chart !== this)) {
      if (isWhole) other.show(...other.whole);
      else other.showSeconds(seconds);
    }
  }

  showSeconds(seconds) {
    this.show(...seconds.map((value) => this.convert(value, "seconds", this.unit)));
  }

  // Shows a range in this chart alone. The range is moved or widened if it does not fit.
  show(start, end) {
    const [first, last] = this.whole;
    const whole = last - first;
    const shortest = Math.max(whole / MOST_ZOOM, this.unit === "steps" ? 1 : 0);
    const length = clamp(end - start, shortest, whole);
    const from = clamp((start + end - length) / 2, first, last - length);
    this.view = [from, from + length];
    this.element.style.setProperty("--scale", whole / length);
    this.element.style.setProperty("--passed", (from - first) / length);
    all(".axis", this.element).forEach((axis) => this.drawAxis(axis));
    all(".calls", this.element).forEach((lane) => labelLane(lane, (from - first) / whole, length / whole));
  }

  // Labels an axis with round values of the view, as axes.py does for the whole chart.
  drawAxis(axis) {
    const unit = axis.dataset.unit;
    const isTime = unit === "seconds";
    const [start, end] = this.view.map((value) => this.convert(value, this.unit, unit));
    const gap = Math.min(LABEL_PIXELS / (axis.clientWidth || 1), 0.3) * (isTime ? 1 : 0.6);
    const least = Math.max((end - start) * gap, isTime ? 1e-9 : 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const spacing = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
    let last = -1;
    axis.replaceChildren();
    for (let number = Math.ceil(start / spacing); number * spacing < end; number++) {
      const value = Math.abs(number * spacing);
      const place = (this.convert(value, unit, this.unit) - this.view[0]) / (this.view[1] - this.view[0]);
      if (place < 0 || place > 1 || place - last < gap * 0.99) continue;
      let side = "";
      if (place < gap / 3) side = "first";
      else if (place > 1 - gap / 3) side = "last";
      const label = make("small", side, isTime ? moment(value, spacing, end) : grouped(value));
      label.style.left = `${100 * place}%`;
      axis.append(label);
      last = place;
    }
  }

  // Says when a value of the chart's axis is, in iterations and in seconds.
  date(value) {
    const parts = [];
    if (this.unit === "steps" || (this.edges && value >= this.edges[0] && value < this.edges.at(-1))) {
      const first = Math.floor(this.convert(value, this.unit, "steps") / this.stride) * this.stride;
      const last = Math.min(first + this.stride, this.steps?.at(-1) ?? Infinity) - 1;
      parts.push(last > first ? `iterations ${grouped(first)} to ${grouped(last)}` : `iteration ${grouped(first)}`);
    }
    if (this.unit === "seconds" || this.edges) {
      const [start, end, seconds] = [...this.view, value].map((own) => this.convert(own, this.unit, "seconds"));
      parts.push(`at ${moment(seconds, (end - start) / 100 || 1, end)}`);
    }
    return parts.join(", ");
  }

  // Shows beside the pointer what a pane has at a value of the chart's axis.
  explain(pane, value, event) {
    const [first, last] = this.whole;
    const share = Math.min((value - first) / (last - first), 1 - 1e-6);
    const drawing = pane.querySelector("svg");
    const lines = drawing.matches(".calls") ? describeCalls(drawing, share, last - first) : describeValues(drawing, share);
    const heading = make("b", "", this.date(first + share * (last - first)));
    tip.replaceChildren(heading, ...lines.map((line) => make("div", "", line)));
    tip.hidden = false;
    tip.style.left = `${clamp(event.clientX + 12, 0, document.documentElement.clientWidth - tip.offsetWidth)}px`;
    tip.style.top = `${clamp(event.clientY + 16, 0, innerHeight - tip.offsetHeight)}px`;
  }
}

const charts = all(".zoom").map((element) => new Chart(element));
addEventListener("resize", () => charts.forEach((chart) => chart.show(...chart.view)));
addEventListener("scroll", () => (tip.hidden = true));

// A finding's link shows its stretch of the run, with some room on both sides.
for (const link of all("a[data-span]")) {
  const [start, end] = link.dataset.span.split(" ").map(Number);
  const room = (end - start) / 5;
  link.onclick = () => charts.filter((chart) => chart.isLinked).forEach((chart) => chart.showSeconds([start - room, end + room]));
}

// Tells whether a list such as "0-3, 8" has a rank.
function listsRank(element, rank) {
  return (element?.textContent.match(/[0-9-]+/g) ?? []).some((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return first <= rank && rank <= last;
  });
}

// Returns the answer to a look-up. `facts` is what lookup.py has packed.
function describeRank(facts, rank) {
  const parts = [`Rank ${rank} is in cluster ${facts.clusters[rank]}`];
  if (facts.nodes) parts[0] += `, on ${facts.nodeNames[facts.nodes[rank]]}`;
  const states = Object.keys(facts.states).filter((state) => facts.states[state].includes(rank));
  if (states.length) parts.push(`It is ${states.join(" and ")}`);
  if (facts.useful && !states.includes("muted")) parts.push(`${facts.useful[rank]} useful, ${facts.mpi[rank]} MPI and waiting`);
  const named = [];
  for (const [place, item] of all("#findings li").entries()) {
    if (listsRank(item.querySelector(".ranks"), rank)) named.push(place + 1);
  }
  if (named.length) parts.push(`See finding${named.length > 1 ? "s" : ""} ${named.join(", ")}`);
  return `${parts.join(". ")}.`;
}

// The clusters that do not fit on the page share the row with the number -1.
const rowOf = (cluster) => document.getElementById(`cluster-${cluster}`) ?? document.getElementById("cluster--1");

// Unpacks the facts about the ranks, and then shows the field for looking one up.
async function offerLookup(lookup) {
  const packed = new Blob([Uint8Array.from(atob(lookup.dataset.ranks), (letter) => letter.charCodeAt(0))]);
  const facts = await new Response(packed.stream().pipeThrough(new DecompressionStream("deflate"))).json();
  const field = lookup.querySelector("input");
  const answer = lookup.querySelector("output");
  field.oninput = () => {
    const typed = field.value.trim().replaceAll(",", "");
    const rank = /^[0-9]+$/.test(typed) ? Number(typed) : -1;
    const cluster = facts.clusters[rank];
    all(".found").forEach((row) => row.classList.remove("found"));
    if (cluster === undefined) {
      answer.textContent = typed && `The ranks are 0 to ${facts.clusters.length - 1}.`;
      return;
    }
    answer.textContent = describeRank(facts, rank);
    rowOf(cluster).classList.add("found");
  };
  // The page has no room for some lists, but they follow from the same data.
  for (const list of all(".clusters td:nth-child(4) .unlisted")) {
    const row = list.closest("tr");
    list.parentNode.ontoggle = () => {
      list.className = "ranks";
      list.textContent = facts.clusters.flatMap((cluster, rank) => (rowOf(cluster) === row ? [rank] : [])).join(" ");
    };
  }
  lookup.hidden = false;
}

all("#lookup").forEach(offerLookup);
