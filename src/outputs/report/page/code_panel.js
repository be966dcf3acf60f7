"use strict";
// Shows what the job's code did in the chosen range: hot functions, and a flame graph or call tree.

const ROLE_TITLES = {
  trainer: "Trainers",
  main: "Main process",
  "loader worker": "Loader workers",
  other: "Other processes",
  launcher: "Launchers",
};

class CodePanel {
  constructor() {
    this.profile = new Profile(data.stacks);
    const describe = (node) => this.describe(node);
    this.flame = new FlameGraph(byId("flame"), describe);
    this.tree = new CallTree(byId("tree"), describe);
    this.hidesStartUp = data.trainingStart !== null;
    this.listProcesses();
    // The graph then has the shares that the time budget has.
    if (data.budget) byId("threads").value = "main";

    for (const id of ["processes", "threads", "fold"]) byId(id).addEventListener("change", () => this.update());
    byId("search").addEventListener("input", () => this.showStacks());
    byId("show-flame").addEventListener("click", () => this.switchTo("flame"));
    byId("show-tree").addEventListener("click", () => this.switchTo("tree"));
    byId("start-up").addEventListener("click", () => {
      this.hidesStartUp = !this.hidesStartUp;
      this.update();
    });
    onKeys(document, { "/": ({ target }) => target !== byId("search") && byId("search").focus() });
    timeRange.listen(["view", "selection"], () => this.update());
  }

  // A range that the reader chose is shown as it is.
  get showsTraining() {
    return this.hidesStartUp && !timeRange.isPart;
  }

  // Training is taken from its first whole slot, as the one before may still hold imports.
  get range() {
    if (!this.showsTraining) return timeRange.chosen;
    return { from: slotStart(slotsOf({ from: grid.begin, to: data.trainingStart })[1]), to: grid.end };
  }

  showRange() {
    showChosenRange(byId("range"));
    if (this.showsTraining) {
      byId("range").textContent = `in training, from ${showRange(this.range)}`;
      byId("range").classList.add("chosen");
    }
    byId("start-up").hidden = data.trainingStart === null || timeRange.isPart;
    byId("start-up").textContent = this.hidesStartUp ? "Show the whole run" : "Show training only";
  }

  // Each choice is a role, one group of processes, or all.
  listProcesses() {
    const { groups } = this.profile;
    this.roles = Object.keys(ROLE_TITLES).flatMap((role) => {
      const members = groups.filter((group) => group.role === role);
      const isLoneTrainer = role === "trainer" && members.length === 1;
      const label = isLoneTrainer ? "Trainer" : ROLE_TITLES[role];
      return members.length > 0 ? [{ role, label, members }] : [];
    });
    const singles = this.roles.flatMap(({ members }) => (
      members.length > 1 ? members.map((group) => ({ label: group.label, members: [group] })) : []
    ));
    const all = this.roles.length > 1 ? [{ label: "All processes", members: groups }] : [];
    this.choices = [...this.roles, ...all, ...singles];
    byId("processes").append(...this.choices.map(({ label }) => make("option", {}, label)));
  }

  chooseProcess({ host, pid }) {
    const isWanted = (group) => pid && group.pid === pid && (!host || group.host === host);
    const index = this.choices.findIndex(({ members }) => members.length === 1 && isWanted(members[0]));
    byId("processes").selectedIndex = Math.max(index, 0);
  }

  showProcess(process) {
    this.chooseProcess(process);
    this.update();
  }

  sum({ members, threads = byId("threads").value }) {
    const selected = new Set(members);
    return this.profile.sum(this.range, (group) => selected.has(group), threads);
  }

  update() {
    this.showRange();
    const choice = this.choices[byId("processes").selectedIndex];
    this.showHot(choice);
    this.root = this.profile.callTree(this.sum(choice), byId("fold").checked);
    this.showStacks();
  }

  showHot(choice) {
    // If a single process is chosen, it is listed in place of its whole role.
    const single = !choice.role && choice.members.length === 1 ? choice : null;
    const lists = this.roles
      .filter(({ role }) => role !== "launcher" || this.roles.length === 1)
      .map((role) => (role.members.includes(single?.members[0]) ? single : role))
      .flatMap((source) => this.hotLists(source))
      .filter(({ hot }) => hot.length > 0 && hot[0].root.seconds > this.lengthChosen() / 100)
      .slice(0, 3);
    byId("hot").replaceChildren(...lists.flatMap(({ source, label, threads, hot }, index) => [
      make("h3", {}, label),
      ...hot.slice(0, index === 0 ? 4 : 2).filter(({ share }) => share >= 0.005).map((node) =>
        shareRow("button", {
          class: classes({ plain: true, row: true, own: node.own }),
          onclick: () => this.searchFor(source, threads, node),
        }, node)),
    ]));
    if (lists.length === 0) byId("hot").append(make("p", { class: "quiet" }, "No such stacks in this time."));
    const top = lists[0]?.hot[0];
    byId("hottest").replaceChildren(...(top
      ? [`${lists[0].label}${this.showsTraining ? ", in training" : ""}: ${showShare(top.share)} in `, make("code", {}, top.code.name), `, ${top.shortLocation}`]
      : []));
  }

  // Main threads are listed apart from the rest, so that their shares are those of the time budget.
  hotLists(source) {
    const list = (label, threads) => (
      { source, label, threads, hot: this.profile.hotFunctions(this.sum({ ...source, threads })) }
    );
    const chosen = byId("threads").value;
    if (chosen === "cpu" || chosen === "all") return [list(source.label, chosen)];
    if (!source.members.some((group) => group.inBudget)) return [list(source.label, "working")];
    const lists = [list(source.label, "main"), list(`${source.label}, other busy threads`, "others")];
    const [main, others] = lists.map(({ hot }) => hot[0]?.root.seconds ?? 0);
    if (others < main / 10) return [lists[0]];
    return others > main && !data.budget ? lists.reverse() : lists;
  }

  lengthChosen() {
    return this.range.to - this.range.from;
  }

  searchFor(source, threads, node) {
    if (byId("threads").value !== "working") byId("threads").value = threads;
    byId("processes").selectedIndex = this.choices.indexOf(source);
    byId("search").value = node.code.name;
    this.flame.path = [];
    this.update();
    byId("search").focus({ preventScroll: true });
  }

  showStacks() {
    const text = byId("search").value.trim().toLowerCase();
    const matched = this.root.search(text);
    const result = matched > 0 ? `${showShare(matched / this.root.seconds)} of the time` : "no match";
    byId("matches").textContent = text ? result : "";
    (byId("flame").hidden ? this.tree : this.flame).show(this.root);
    this.describe(null);
  }

  switchTo(chosen) {
    for (const name of ["flame", "tree"]) {
      byId(name).hidden = name !== chosen;
      byId(`show-${name}`).setAttribute("aria-pressed", name === chosen);
    }
    this.showStacks();
  }

  describe(node) {
    if (!node) {
      byId("frame").textContent = "Your own code is amber. Click a function, or use the arrows and Enter.";
      return;
    }
    const figures = `${showShare(node.share)} · ${showSeconds(node.seconds)} of thread time, ` +
      `${showShare(node.onCpu / node.seconds)} of it on a CPU`;
    byId("frame").replaceChildren(figures, make("br"), make("code", {}, node.code.name), ` ${node.location}`);
  }
}
