"use strict";
// The time that is in view, the part of it that is selected, and the cursor, in seconds.

const timeRange = {
  view: { from: grid.begin, to: grid.end },
  selection: null,
  cursor: null,

  listeners: [],
  changes: new Set(),

  // The range that the code panel and the legends describe.
  get chosen() {
    return this.selection ?? this.view;
  },

  get isZoomed() {
    return this.view.to - this.view.from < (grid.end - grid.begin) * (1 - 1e-9);
  },

  get isPart() {
    return this.selection !== null || this.isZoomed;
  },

  // `kinds` holds any of "view", "selection" and "cursor". A listener runs at most once a frame.
  listen(kinds, listener) {
    this.listeners.push({ kinds, listener });
    listener();
  },

  notify(kind) {
    if (this.changes.size === 0) {
      requestAnimationFrame(() => {
        const due = this.listeners.filter(({ kinds }) => kinds.some((one) => this.changes.has(one)));
        this.changes.clear();
        for (const { listener } of due) listener();
      });
    }
    this.changes.add(kind);
  },

  show(from, to) {
    const whole = grid.end - grid.begin;
    const length = Math.min(Math.max(to - from, 5 * grid.width), whole);
    const start = clamp((from + to - length) / 2, grid.begin, grid.end - length);
    this.view = { from: start, to: start + length };
    this.notify("view");
  },

  // A factor below 1 zooms in. The time `about` stays where it is.
  zoom(factor, about = this.cursor ?? (this.view.from + this.view.to) / 2) {
    const { from, to } = this.view;
    const scale = Math.max(factor, (5 * grid.width) / (to - from));
    this.show(about - (about - from) * scale, about + (to - about) * scale);
  },

  zoomIn() {
    const { selection, view } = this;
    const length = selection && selection.to - selection.from;
    if (!selection || Math.abs(length * 1.2 - (view.to - view.from)) < 1e-6) return this.zoom(0.5);
    this.show(selection.from - length / 10, selection.to + length / 10);
  },

  pan(seconds) {
    this.show(this.view.from + seconds, this.view.to + seconds);
  },

  // Rounds out to whole slots, because stacks are stored by slot.
  select(one, other) {
    const [first, end] = slotsOf({ from: Math.min(one, other), to: Math.max(one, other) });
    this.selection = { from: slotStart(first), to: slotStart(end) };
    this.notify("selection");
  },

  deselect() {
    this.selection = null;
    this.notify("selection");
  },

  setCursor(time) {
    this.cursor = time === null ? null : clamp(time, grid.begin, grid.end);
    this.notify("cursor");
  },

  reset() {
    this.deselect();
    this.show(grid.begin, grid.end);
  },

  // Selects a range, or for an instant the second before it, and shows some time around it.
  jumpTo(from, to) {
    const start = to - from < grid.width ? to - Math.max(grid.width, 1) : from;
    this.select(start, to);
    const margin = Math.max(4 * (to - start), 100 * grid.width);
    this.show(start - margin, to + margin);
  },

  // Where a time is in the view, from 0 to 1.
  positionOf(time) {
    return (time - this.view.from) / (this.view.to - this.view.from);
  },
};

function showRange({ from, to }) {
  const step = Math.max(grid.width, (to - from) / 100);
  const [start, end] = [showElapsed(from, step), showElapsed(to, step)];
  return start === end ? start : `${start} to ${end}`;
}

function showChosenRange(element) {
  const { isPart } = timeRange;
  const isWhole = !isPart && grid.begin === 0;
  element.textContent = isWhole ? "in the whole run" : `from ${showRange(timeRange.chosen)}`;
  element.classList.toggle("chosen", isPart);
}
