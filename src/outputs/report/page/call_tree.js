"use strict";
// The flame graph's nodes as collapsible rows. At first, the paths with the most time are open, or
// during a search the paths to the matches.

// A row with a function's share of the time, its name and its location.
function shareRow(tag, attributes, node, ...lead) {
  return make(tag, attributes,
    make("span", { class: "share" }, showShare(node.share)),
    make("span", { class: "meter", style: `--share: ${100 * node.share}%` }),
    lead,
    make("code", {}, node.code.name),
    make("span", { class: "location" }, node.shortLocation));
}

class CallTree {
  static MOST_ROWS = 2000;

  // `describe` gets the node under the pointer or in focus.
  constructor(element, describe) {
    this.element = element;
    const nodeOf = (event) => this.nodes.get(event.target.closest(".row"));
    const go = (row) => moveTabStop(element, row, { focus: true });
    const toggle = (event) => nodeOf(event) && this.toggle(nodeOf(event));
    onNodeEvents(element, toggle, (event) => describe(nodeOf(event)), {
      ArrowUp: ({ target }) => go(target.previousElementSibling),
      ArrowDown: ({ target }) => go(target.nextElementSibling),
      ArrowRight: (event) => (this.isOpen(nodeOf(event)) ? go(event.target.nextElementSibling) : toggle(event)),
      ArrowLeft: (event) => (this.isOpen(nodeOf(event)) ? toggle(event) : go(this.rows.get(nodeOf(event).parent))),
      Home: () => go(element.firstElementChild),
      End: () => go(element.lastElementChild),
    });
  }

  isOpen(node) {
    if (node.children.size === 0) return false;
    return node.isOpen ?? (node.root.leadsToMatch ? node.leadsToMatch : node.depth === 0 || node.share > 0.2);
  }

  toggle(node) {
    node.isOpen = !this.isOpen(node);
    this.show(node.root);
    moveTabStop(this.element, this.rows.get(node), { focus: true });
  }

  show(root) {
    this.rows = new Map();
    this.nodes = new Map();
    const pending = root.seconds > 0 ? [root] : [];
    while (pending.length > 0 && this.rows.size < CallTree.MOST_ROWS) {
      const node = pending.pop();
      const row = shareRow("div", {
        role: "treeitem",
        tabindex: -1,
        "aria-level": node.depth + 1,
        "aria-expanded": node.children.size > 0 ? this.isOpen(node) : null,
        class: classes({ row: true, own: node.own, match: node.isMatch }),
        style: `--depth: ${node.depth}`,
      }, node, make("span", { class: "expander" }));
      this.rows.set(node, row);
      this.nodes.set(row, node);
      if (this.isOpen(node)) pending.push(...node.sortedChildren().reverse());
    }
    this.element.replaceChildren(...this.rows.values());
    if (pending.length > 0) this.element.append("Fold some rows, or search, to see the rest.");
    moveTabStop(this.element, this.rows.get(root), { focus: false });
  }
}
