"use strict";
// A canvas with the time in view across and values from zero up. It draws a grid, bands and lines.

// The margins left and right of a plot, in pixels. They must match timelines.css.
const GUTTER = 84;
const EDGE = 16;

class Plot {
  constructor(label) {
    this.canvas = make("canvas");
    this.labels = make("div");
    this.element = make("div", { class: "plot", role: "img", "aria-label": label }, this.canvas, this.labels);
    this.context = this.canvas.getContext("2d");
  }

  x(time) {
    return GUTTER + timeRange.positionOf(time) * this.width;
  }

  y(value) {
    return (this.height * (this.top - value)) / (this.top - this.bottom);
  }

  // Clears the plot, and draws the grid for values up to `top`.
  start(top, ticks) {
    const { canvas, context } = this;
    this.width = this.element.clientWidth - GUTTER - EDGE;
    this.height = this.element.clientHeight;
    this.top = top;
    // A line at zero would be cut in half by the edge.
    this.bottom = -0.02 * top;
    canvas.width = this.element.clientWidth * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.rect(GUTTER, 0, this.width, this.height);
    context.clip();

    context.fillStyle = themeValue("--grid");
    for (const { at } of ticks) context.fillRect(GUTTER, Math.floor(this.y(at)), this.width, 1);
    for (const { at } of [{ at: timeRange.view.from }, ...timeTicks(timeRange.view, this.width)]) {
      context.fillRect(Math.round(this.x(at)), 0, 1, this.height);
    }
    this.labels.replaceChildren(...ticks.map(({ at, label }) =>
      make("span", { style: `top: ${clamp(this.y(at), 5, this.height - 5)}px` }, label)));
  }

  marker(time, color) {
    if (time > timeRange.view.to && timeRange.view.to < grid.end) return;
    this.context.fillStyle = color;
    this.context.fillRect(Math.min(this.x(time), GUTTER + this.width - 1), 0, 1, this.height);
  }

  // Fills each stretch between its points' low and high values. A point is [time, low, middle, high].
  band(stretches, color, opacity) {
    const path = new Path2D();
    for (const points of stretches) {
      path.addPath(this.pathThrough([
        ...points.map(([time, , , high]) => [time, high]),
        ...points.map(([time, low]) => [time, low]).reverse(),
      ]));
    }
    Object.assign(this.context, { fillStyle: color, globalAlpha: opacity }).fill(path);
    this.context.globalAlpha = 1;
  }

  // Joins the middle values of each stretch.
  line(stretches, color, width, dashes) {
    Object.assign(this.context, { strokeStyle: color, lineWidth: width, lineJoin: "round" }).setLineDash(dashes);
    for (const points of stretches) {
      this.context.stroke(this.pathThrough(points.map(([time, , middle]) => [time, middle])));
    }
  }

  pathThrough(points) {
    const path = new Path2D();
    for (const [time, value] of points) path.lineTo(this.x(time), this.y(value));
    return path;
  }
}
