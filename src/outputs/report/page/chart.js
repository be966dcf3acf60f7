"use strict";
// Draws one track with dygraphs. A line shows the mean, in a band from the minimum to the maximum.

// The margins left and right of a plot, in pixels. They must match timelines.css.
const GUTTER = 84;
const EDGE = 16;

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
    this.plot = make("div", { class: "plot", role: "img", "aria-label": `${track.title} over time` });
    this.element = make("div", { class: "track" },
      make("div", { class: "legend" }, make("h3", {}, track.title), entries), this.plot);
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

  seriesOptions() {
    let colorsUsed = 0;
    const fixed = { limit: "--critical", total: "--faint", rest: "--faint" };
    return Object.fromEntries(this.drawn.map(({ style, swatch }, index) => {
      const color = fixed[style] ? themeValue(fixed[style]) : seriesColor(colorsUsed++);
      swatch.style.color = color;
      const isArea = style === "layer" || style === "rest";
      return [`line ${index}`, {
        color,
        fillAlpha: isArea ? 0.55 : 0.36,
        strokeWidth: isArea ? 0 : style === "line" ? 1.4 : 1,
        strokePattern: style === "limit" ? [4, 3] : null,
      }];
    }));
  }

  // Draws behind the lines: a light fill below the first line, and a marker for each event.
  underlay(context, area, graph) {
    context.save();
    if (this.drawn[0].style === "line") {
      context.fillStyle = `${seriesColor(0)}14`;
      context.beginPath();
      for (let index = 0; index < this.rows.length; index += 2) {
        const [[from, cell], [to]] = [this.rows[index], this.rows[index + 1]];
        if (!cell) continue;
        const [left, top] = graph.toDomCoords(from, cell[1]);
        context.rect(left, top, graph.toDomXCoord(this.rows[index + 2]?.[0] ?? to) - left, area.y + area.h - top);
      }
      context.fill();
    }
    context.fillStyle = themeValue("--critical");
    for (const { at } of data.events) {
      context.fillRect(Math.min(graph.toDomXCoord(at), area.x + area.w - 1), area.y, 1, area.h);
    }
    context.restore();
  }

  draw() {
    const width = this.element.clientWidth;
    const bins = binsInView(width - GUTTER - EDGE, 2);
    // Each bin gets two rows, so that it is drawn flat and a line ends exactly where a gap begins.
    const inset = bins.length > width / 6 ? 0.3 : 0.001;
    this.rows = bins.flatMap((bin) => {
      const [from, to] = bin.map(slotStart);
      const cells = this.cellsOf(bin);
      return [from + (to - from) * inset, to - (to - from) * inset].map((time) => [time, ...cells]);
    });
    const top = this.top();
    const series = this.seriesOptions();
    const options = {
      dateWindow: [timeRange.view.from, timeRange.view.to],
      series,
      gridLineColor: themeValue("--grid"),
      axisLineColor: themeValue("--grid"),
      axes: {
        x: { drawAxis: false, ticker: () => timeTicks(timeRange.view, width - GUTTER - EDGE) },
        y: { axisLabelWidth: GUTTER - 8, valueRange: [-0.02 * top, top], ticker: () => valueTicks(top, this.unit) },
      },
    };
    if (this.graph && this.width === width) return this.graph.updateOptions({ ...options, file: this.rows });
    this.graph?.destroy();
    this.width = width;
    this.graph = new Dygraph(this.plot, this.rows, {
      ...options,
      // dygraphs treats labels as markup, so it never gets the job's names.
      labels: ["time", ...Object.keys(series)],
      legend: "never",
      customBars: true,
      interactionModel: {},
      axisLabelFontSize: 10,
      axisTickSize: 4,
      gridLineWidth: 1,
      rightGap: EDGE,
      underlayCallback: (...parts) => this.underlay(...parts),
    });
  }
}
