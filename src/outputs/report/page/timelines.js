"use strict";
// Lays out the tracks under one axis. A track is built only once it is shown.

class Timelines {
  constructor(chooseRank, budget) {
    this.leading = [new MarkLanes(), ...(budget ? [new BudgetTrack(budget)] : [])];
    const all = [...data.sections];
    if (data.ranks?.maps.length > 0) {
      const build = () => new HeatMap(data.ranks, chooseRank);
      const detail = data.ranks.rows.length > MOST_BANDS ? "each band shows its rank that is least like the rest" : "";
      const afterProgress = all[0]?.title === "Progress" ? 1 : 0;
      all.splice(afterProgress, 0, { title: `${data.ranks.rows.length} ranks`, detail, open: true, tracks: [{ build }] });
    }
    this.sections = all.map(({ title, detail, open, tracks }) => ({
      title,
      tracks: tracks.map((track) => ({ track, holder: make("div"), view: null })),
      element: make("details", { open: open ? "" : null },
        make("summary", { onclick: () => timeRange.notify("view") }, title, make("span", { class: "quiet" }, detail))),
    }));
    for (const { element, tracks } of this.sections) element.append(...tracks.map(({ holder }) => holder));
    byId("tracks").append(...[...this.leading, ...this.sections].map(({ element }) => element));

    byId("all-figures").addEventListener("change", () => timeRange.notify("view"));
    let width = byId("axis").clientWidth;
    new ResizeObserver(() => {
      if (width !== (width = byId("axis").clientWidth)) timeRange.notify("view");
    }).observe(byId("axis"));
    timeRange.listen(["view"], () => this.draw());
    timeRange.listen(["view", "selection", "cursor"], () => this.updateOverlay());
  }

  open(title) {
    const section = this.sections.find((one) => one.title === title);
    if (section) section.element.open = true;
  }

  draw() {
    this.shown = [...this.leading];
    for (const { element, tracks } of this.sections) {
      for (const entry of tracks) {
        entry.holder.hidden = !element.open || (entry.track.minor && !byId("all-figures").checked);
        if (entry.holder.hidden) continue;
        if (!entry.view) {
          const { track } = entry;
          entry.view = track.build?.() ?? new (track.lines[0].style === "lane" ? PhaseLanes : Chart)(track);
          entry.holder.append(entry.view.element);
        }
        this.shown.push(entry.view);
      }
    }
    const width = byId("axis").clientWidth;
    if (width === 0) return; // This happens in a notebook's hidden tab.
    for (const view of this.shown) view.draw();
    byId("axis").replaceChildren(...timeTicks(timeRange.view, width).map(({ at, label }) =>
      make("span", { style: `left: ${100 * timeRange.positionOf(at)}%` }, label)));
  }

  updateOverlay() {
    const { selection, cursor } = timeRange;
    const percent = (time) => `${100 * timeRange.positionOf(time)}%`;
    byId("selection").hidden = !selection;
    byId("cursor").hidden = cursor === null;
    if (selection) {
      byId("selection").style.left = percent(selection.from);
      byId("selection").style.right = `calc(100% - ${percent(selection.to)})`;
    }
    if (cursor !== null) byId("cursor").style.left = `min(${percent(cursor)}, 100% - 1px)`;
    byId("cursor-time").textContent = cursor === null ? "" : this.describe(cursor);
    byId("zoom-out").setAttribute("aria-disabled", !timeRange.isZoomed);
    byId("whole-run").setAttribute("aria-disabled", !timeRange.isZoomed && !selection);
    for (const view of this.shown) view.updateLegend();
    this.explainResolution();
  }

  describe(time) {
    const day = grid.end > 12 * 3600 ? { day: "numeric", month: "short" } : {};
    const wall = data.run.started ? ` · ${showWallTime(data.run.started + 1000 * time, day)}` : "";
    return showElapsed(time, grid.width) + wall;
  }

  explainResolution() {
    if (grid.width < 1.5 * grid.interval) return;
    const { from, to } = timeRange.chosen;
    const command = `runvitals report ${data.run.arguments} --since ${Math.floor(from)} ` +
      `--until ${Math.ceil(to)} -o detail.html`;
    const isPart = timeRange.selection || timeRange.isZoomed;
    const parts = [`A point stands for ${showElapsed(grid.width, grid.width)}, and bands keep the extremes.`];
    if (isPart) parts.push(" For more detail of this time:", make("code", {}, command));
    // Replacing the same text would undo a reader's selection of the command.
    const fresh = make("span", {}, parts);
    if (fresh.textContent !== byId("resolution").textContent) byId("resolution").replaceChildren(fresh);
  }
}
