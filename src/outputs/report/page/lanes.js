"use strict";
// Draws strips along the time axis: one for each phase, and one for each of the worst findings.

const laneName = (name) => make("span", { class: "lane-name", title: name }, name);

// Clears a lane's canvas, and gives it one pixel for each of the screen's.
function clearedContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  return canvas.getContext("2d");
}

// The stronger a lane's colour, the more of that time was spent in its phase.
class PhaseLanes {
  constructor(track) {
    this.lanes = track.lines.map(({ label, values }) => (
      { label, series: new Series(values), canvas: make("canvas", { height: 1, role: "img", "aria-label": label }) }
    ));
    this.figures = make("span");
    this.element = make("div", { class: "track" },
      make("div", { class: "legend", style: "flex-wrap: nowrap" }, make("h3", {}, track.title), this.figures),
      this.lanes.map(({ label, canvas }) => make("div", { class: "lane" }, laneName(label), canvas)));
  }

  updateLegend() {
    const slots = slotsForLegend();
    this.figures.textContent = this.lanes
      .map(({ label, series }) => ({ label, percent: series.over(...slots).mean }))
      .filter(({ percent }) => percent >= 0.5)
      .sort((one, other) => other.percent - one.percent)
      .map(({ label, percent }) => `${label} ${showQuantity(percent, "percent")}`)
      .join(" · ");
  }

  draw() {
    this.lanes.forEach(({ series, canvas }, number) => {
      const context = clearedContext(canvas);
      const pixelOf = (slot) => Math.round(timeRange.positionOf(slotStart(slot)) * canvas.width);
      context.fillStyle = seriesColor(number);
      for (const [first, end] of binsInView(canvas.clientWidth, 1)) {
        const share = series.over(first, end).mean / 100;
        context.globalAlpha = share > 0 ? Math.min(0.12 + share, 0.9) : 0;
        context.fillRect(pixelOf(first), 0, pixelOf(end) - pixelOf(first), 1);
      }
    });
  }
}

// Marks the findings, the events and the recordings that stopped early.
class MarkLanes {
  constructor() {
    const mark = (from, to, severity, text, title) =>
      ({ from, to, element: make("span", { class: `mark ${severity}`, title }, text) });
    const findings = data.findings.slice(0, 4).map(({ from, to, severity, id, message }) => (
      [id, [mark(from, to, severity, "", message)]]
    ));
    const events = data.events.map(({ at, text }) => mark(at, at, "critical", "", text));
    const stops = data.stops.slice(0, 4).map(({ host, at }) => (
      [host, [mark(at, grid.end, "critical", "not recorded", `A recording on ${host} stops short here.`)]]
    ));
    const lanes = [...findings, ...stops, ...(events.length > 0 ? [["events", events]] : [])];
    this.marks = lanes.flatMap(([, marks]) => marks);
    this.element = make("div", {}, lanes.map(([name, marks]) =>
      make("div", { class: "lane" }, laneName(name), marks.map(({ element }) => element))));
  }

  updateLegend() {}

  draw() {
    for (const { from, to, element } of this.marks) {
      const [left, right] = [from, to].map((time) => timeRange.positionOf(clamp(time, grid.begin, grid.end)));
      element.hidden = right < -1e-6 || left > 1 + 1e-6;
      element.style.left = `min(${100 * Math.max(left, 0)}%, 100% - 4px)`;
      element.style.width = `${100 * (Math.min(right, 1) - Math.max(left, 0))}%`;
    }
  }
}
