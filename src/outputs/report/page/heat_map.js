"use strict";
// Draws one metric of every rank over time. Where a band of pixels covers several ranks, it shows
// the one farthest from the median, so that one outlier among a thousand is not averaged away.

const MOST_BANDS = 64;
const MOST_OUTLIER_LANES = 8;
// The Viridis colour map. Its lightness rises evenly, also for colour-blind readers.
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

function heatColor(share) {
  const position = clamp(share, 0, 1) * (VIRIDIS.length - 1);
  const low = Math.min(Math.floor(position), VIRIDIS.length - 2);
  return `rgb(${VIRIDIS[low].map((part, i) => Math.round(part + (position - low) * (VIRIDIS[low + 1][i] - part)))})`;
}

// series_text.hpp describes `cells`. A gap is NaN.
class RankFigure {
  constructor({ name, unit, most, cells }, rows, slots) {
    Object.assign(this, { name, unit, most });
    const digit = (at) => (cells[at] === " " ? NaN : cells.charCodeAt(at) - 63);
    const all = Float32Array.from({ length: rows * slots }, (_, i) => ((64 * digit(2 * i) + digit(2 * i + 1)) * most) / 4095);
    this.rows = Array.from({ length: rows }, (_, row) => all.subarray(row * slots, (row + 1) * slots));
    this.isMeasured = this.rows.map((row) => row.some((value) => value >= 0));
    this.median = Float32Array.from({ length: slots }, (_, slot) => {
      const known = Float32Array.from(this.rows, (row) => row[slot]).filter((value) => value >= 0).sort();
      return (known[(known.length - 1) >> 1] + known[known.length >> 1]) / 2;
    });
  }

  // Chooses among the rows from `first` up to `end`. A rank whose data has a gap here wins.
  farthestFromMedian([first, end], slot) {
    let best = first, farthest = -1;
    for (let row = first; row < end; ++row) {
      const distance = Math.abs(this.rows[row][slot] - this.median[slot]);
      const score = !this.isMeasured[row] ? -1 : Number.isNaN(distance) ? Infinity : distance;
      if (score > farthest) [best, farthest] = [row, score];
    }
    return best;
  }
}

class HeatMap {
  // `choose` gets the {host, pid} of a rank whose name is clicked.
  constructor({ grid, rows, odd, maps }, choose) {
    this.grid = grid;
    this.maps = maps;
    this.ranks = rows.map(([rank, host, pid, oddities]) => ({ rank, host, pid, oddities }));
    this.hasHosts = new Set(this.ranks.map(({ host }) => host)).size > 1;
    this.buttons = maps.map(({ name }, index) =>
      make("button", { type: "button", onclick: () => this.show(index) }, name[0].toUpperCase() + name.slice(1)));
    this.scale = make("span", { class: "heat-scale" });
    this.readout = make("span", { id: "heat-readout" });

    const isFew = rows.length <= 16;
    const size = Math.ceil(rows.length / MOST_BANDS);
    const all = Array.from({ length: Math.ceil(rows.length / size) }, (_, band) =>
      [band * size, Math.min((band + 1) * size, rows.length)]);
    const single = (row) => {
      const rank = this.ranks[row];
      const name = make("button", {
        class: classes({ "lane-name": true, plain: true, link: true, odd: rank.oddities }),
        title: [this.nameOf(row), rank.oddities].filter(Boolean).join(": "),
        onclick: () => choose(rank),
      }, `rank ${rank.rank}`);
      return this.strip([[row, row + 1]], name, `rank ${rank.rank}`);
    };
    this.strips = [
      this.strip([null], laneName("median"), "median"),
      ...(isFew ? rows.map((_, row) => row) : odd.slice(0, MOST_OUTLIER_LANES)).map(single),
      ...(isFew ? [] : [this.strip(all, this.axis(all), "all ranks")]),
    ];
    this.element = make("div", { id: "heat-map", class: "track" },
      make("div", { class: "legend" }, make("span", { class: "joined" }, this.buttons), this.scale),
      make("div", { class: "legend" }, this.readout),
      this.strips.map(({ element }) => element));
    this.choose(0);
    // A drag captures the pointer for the timelines, so the map itself would get no events.
    byId("tracks").addEventListener("pointermove", (event) => (this.pointer = event.clientY));
    byId("tracks").addEventListener("pointerleave", () => (this.pointer = null));
  }

  // A band is a range of rows, or null for the median.
  strip(bands, names, label) {
    const canvas = make("canvas", { height: bands.length, role: "img", "aria-label": `${label} over time` });
    const height = bands.length > 1 ? `height: ${bands.length * Math.max(4, Math.floor(160 / bands.length))}px` : null;
    return { bands, canvas, element: make("div", { class: "lane", style: height }, names, canvas) };
  }

  axis(bands) {
    const every = Math.ceil(bands.length / 8);
    return bands.flatMap(([first], band) => (band % every > 0 ? [] : make("span",
      { class: "lane-name", style: `top: calc(${(100 * (band + 0.5)) / bands.length}% - ${band ? 8 : 4}px)` },
      `${this.ranks[first].rank}`)));
  }

  nameOf(row) {
    const { rank, host } = this.ranks[row];
    return `rank ${rank}${this.hasHosts ? ` on ${host}` : ""}`;
  }

  choose(index) {
    this.figure = new RankFigure(this.maps[index], this.ranks.length, this.grid.size);
    this.buttons.forEach((button, one) => button.setAttribute("aria-pressed", one === index));
    const ramp = `background: linear-gradient(to right, ${VIRIDIS.map((color) => `rgb(${color})`)})`;
    this.scale.replaceChildren("0", make("i", { style: ramp }), showQuantity(this.figure.most, this.figure.unit));
  }

  show(index) {
    this.choose(index);
    timeRange.notify("view");
  }

  slotAt(time) {
    return clamp(Math.floor((time - this.grid.begin) / this.grid.width), 0, this.grid.size - 1);
  }

  // The band under the pointer, or else all ranks.
  bandPointedAt() {
    for (const { bands, canvas } of this.pointer ? this.strips : []) {
      const { top, height } = canvas.getBoundingClientRect();
      const band = bands[Math.floor(((this.pointer - top) / height) * bands.length)];
      if (band) return band;
    }
    return [0, this.ranks.length];
  }

  updateLegend() {
    const { cursor, chosen } = timeRange;
    const { rows, median, unit, isMeasured } = this.figure;
    const [first, last] = cursor === null ? [chosen.from, chosen.to - 1e-6] : [cursor, cursor];
    const meanOf = (values) => {
      const known = values.subarray(this.slotAt(first), this.slotAt(last) + 1).filter((value) => value >= 0);
      return known.reduce((sum, value) => sum + value, 0) / known.length;
    };
    const medianValue = meanOf(median);
    const distanceOf = (row) => (isMeasured[row] && Math.abs(meanOf(rows[row]) - medianValue)) || 0;
    const row = cursor === null
      ? rows.map((_, one) => [distanceOf(one), one]).reduce((best, one) => (one[0] > best[0] ? one : best))[1]
      : this.figure.farthestFromMedian(this.bandPointedAt(), this.slotAt(cursor));
    this.readout.replaceChildren("median ", make("b", {}, showQuantity(medianValue, unit)),
      `${this.nameOf(row)} `, make("b", {}, showQuantity(meanOf(rows[row]), unit)), this.ranks[row].oddities);
  }

  draw() {
    const { begin, end, width } = this.grid;
    const { rows, median, most } = this.figure;
    for (const { bands, canvas } of this.strips) {
      const context = clearedContext(canvas);
      const pixelOf = (slot) => Math.round(timeRange.positionOf(Math.min(begin + slot * width, end)) * canvas.width);
      for (let slot = this.slotAt(timeRange.view.from); slot <= this.slotAt(timeRange.view.to); ++slot) {
        bands.forEach((band, y) => {
          const value = band ? rows[this.figure.farthestFromMedian(band, slot)][slot] : median[slot];
          if (Number.isNaN(value)) return;
          context.fillStyle = heatColor(value / most);
          context.fillRect(pixelOf(slot), y, pixelOf(slot + 1) - pixelOf(slot), 1);
        });
      }
    }
  }
}
