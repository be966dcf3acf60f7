"use strict";
// The run's data, as report.cpp wrote it. Time is divided into `grid.size` slots of equal width.

const data = JSON.parse(byId("data").textContent);
const grid = data.grid;

const slotAt = (time) => clamp(Math.floor((time - grid.begin) / grid.width + 1e-6), 0, grid.size - 1);
const slotStart = (slot) => Math.min(grid.begin + slot * grid.width, grid.end);

// The first slot that a time range touches, and the one after its last.
function slotsOf({ from, to }) {
  const first = slotAt(from);
  return [first, clamp(Math.ceil((to - grid.begin) / grid.width - 1e-6), first + 1, grid.size)];
}

// One line of a track. A gap is NaN.
class Series {
  // series_text.hpp describes `text`. A long step fills many slots and must still count once, so
  // step times take the harmonic mean.
  constructor(text, { isHarmonic = false } = {}) {
    this.scale = isHarmonic ? (value) => 1 / value : (value) => value;
    this.mean = new Float64Array(grid.size);
    this.min = new Float64Array(grid.size);
    this.max = new Float64Array(grid.size);
    let values = [];
    text.split(",").forEach((field, slot) => {
      if (field !== "=") values = field.split(" ").map(parseFloat);
      this.mean[slot] = values[0];
      this.min[slot] = values[1] ?? values[0];
      this.max[slot] = values[2] ?? values[0];
    });
  }

  // The statistics of the slots from `first` up to, but not including, `end`.
  over(first, end) {
    let min = Infinity, max = -Infinity, sum = 0, count = 0;
    for (let slot = first; slot < end; ++slot) {
      if (Number.isNaN(this.mean[slot])) continue;
      min = Math.min(min, this.min[slot]);
      max = Math.max(max, this.max[slot]);
      sum += this.scale(this.mean[slot]);
      ++count;
    }
    if (count === 0) return { min: NaN, mean: NaN, max: NaN, count };
    return { min, mean: this.scale(sum / count), max, count };
  }
}
