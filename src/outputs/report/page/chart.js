"use strict";
// Draws one track. A line shows the mean, in a band from the minimum to the maximum.

// Groups the slots in view into bins at least `pixels` wide. The bins do not shift when panning.
function binsInView(width, pixels) {
  const [first, end] = slotsOf(timeRange.view);
  const size = Math.max(Math.ceil(((end - first) * pixels) / width), 1);
  const bins = [];
  for (let slot = first - (first % size); slot < end; slot += size) {
    bins.push([slot, Math.min(slot + size, grid.size)]);
  }
  return bins;
}

// The slots that a legend describes: the one at the cursor, or else the chosen range's.
function slotsForLegend() {
  const slot = timeRange.cursor === null ? null : slotAt(timeRange.cursor);
  return slot === null ? slotsOf(timeRange.chosen) : [slot, slot + 1];
}

class Chart {
  constructor(track) {
    this.unit = track.unit;
    this.lines = track.lines
      .map(({ label, style, values }) => {
        const isHarmonic = track.unit === "seconds" && style === "line";
        return { label, style, series: new Series(values, { isHarmonic }) };
      })
      .filter(({ style, series }) => style !== "rest" || series.over(0, grid.size).max > 0);
    this.drawn = this.lines.filter(({ style }) => style !== "readout");
    const entries = this.lines.map((line) => {
      line.swatch = make("i", { class: line.style });
      line.figure = make("b");
      return make("span", {}, line.swatch, `${line.label} `, line.figure);
    });
    this.peak = make("b");
    entries.splice(1, 0, make("span", {}, "peak ", this.peak));
    this.plot = new Plot(`${track.title} over time`);
    this.element = make("div", { class: "track" },
      make("div", { class: "legend" }, make("h3", {}, track.title), entries), this.plot.element);
  }

  updateLegend() {
    const slots = slotsForLegend();
    for (const { style, series, figure } of this.lines) {
      const { min, mean, max } = series.over(...slots);
      figure.textContent = style === "readout"
        ? showQuantity(max, "count")
        : showQuantity(style === "limit" ? min : mean, this.unit);
    }
    this.peak.textContent = showQuantity(this.lines[0].series.over(...slots).max, this.unit);
  }

  // [low, middle, high] for each line that is drawn, or null for a gap.
  cellsOf(bin) {
    let floor = 0;
    const known = this.drawn[0].series.over(...bin).count;
    return this.drawn.map(({ style, series }) => {
      const { min, mean, max, count } = series.over(...bin);
      if (count === 0) return null;
      if (style === "line") return [min, mean, max];
      if (style === "limit") return [min, min, min];
      if (style === "total") return [max, max, max];
      const below = floor;
      floor += (mean * count) / known;
      return [below, floor, floor];
    });
  }

  // The top of the y axis. A limit far above the values would flatten them, so it may be off scale.
  top() {
    if (this.unit === "percent") return 106;
    const slots = slotsOf(timeRange.view);
    const peakOf = (isLimit) => Math.max(0, ...this.drawn
      .filter(({ style }) => (style === "limit") === isLimit)
      .map(({ series }) => series.over(...slots).max || 0));
    const [peak, limit] = [peakOf(false), peakOf(true)];
    return 1.08 * (Math.max(peak, limit <= 5 * peak ? limit : 0) || 1);
  }

  // For each line that is drawn, its stretches between gaps. A point is [time, low, middle, high].
  stretches() {
    const bins = binsInView(this.plot.width, 2);
    // Each bin gets two points, so that it is drawn flat and a line ends exactly where a gap begins.
    const inset = bins.length > this.plot.width / 6 ? 0.3 : 0;
    const lines = this.drawn.map(() => [[]]);
    for (const bin of bins) {
      const [from, to] = bin.map(slotStart);
      const margin = (to - from) * inset;
      this.cellsOf(bin).forEach((cell, line) => {
        if (cell) lines[line].at(-1).push([from + margin, ...cell], [to - margin, ...cell]);
        else lines[line].push([]);
      });
    }
    return lines.map((stretches) => stretches.filter((points) => points.length > 0));
  }

  draw() {
    const { plot } = this;
    const top = this.top();
    plot.start(top, valueTicks(top, this.unit));
    const stretches = this.stretches();
    const fixed = { limit: "--critical", total: "--faint", rest: "--faint" };
    let colorsUsed = 0;
    const lines = this.drawn.map(({ style, swatch }, index) => {
      const color = fixed[style] ? themeValue(fixed[style]) : seriesColor(colorsUsed++);
      swatch.style.color = color;
      return { style, color, isArea: style === "layer" || style === "rest", parts: stretches[index] };
    });
    if (lines[0].style === "line") {
      const below = lines[0].parts.map((points) => points.map(([time, , mean]) => [time, plot.bottom, mean, mean]));
      plot.band(below, lines[0].color, 0.08);
    }
    for (const { at } of data.events) plot.marker(at, themeValue("--critical"));
    for (const { parts, color, isArea } of lines) plot.band(parts, color, isArea ? 0.55 : 0.36);
    for (const { parts, color, isArea, style } of lines) {
      if (!isArea) plot.line(parts, color, style === "line" ? 1.4 : 1, style === "limit" ? [4, 3] : []);
    }
  }
}
