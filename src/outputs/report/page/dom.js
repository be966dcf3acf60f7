"use strict";
// Builds elements. Strings become text nodes, so nothing from a job is ever read as markup.

const byId = (id) => document.getElementById(id);

// An attribute that is null or undefined is left out, and one named "on…" is a listener.
function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child));
  return element;
}

const classes = (flags) => Object.keys(flags).filter((name) => flags[name]).join(" ");

const linkButton = (text, onclick) => make("button", { class: "plain link", onclick }, text);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// `actions` maps a key's name to what it does. The browser keeps its own shortcuts.
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (action(event) !== false) event.preventDefault();
  });
}

// For a tree of calls. A click, Enter or Space calls `activate`, and hovering or focus `describe`.
function onNodeEvents(tree, activate, describe, otherKeys) {
  tree.addEventListener("click", activate);
  tree.addEventListener("pointerover", describe);
  tree.addEventListener("focusin", describe);
  onKeys(tree, { Enter: activate, " ": activate, ...otherKeys });
}

// Makes `item` the only element of its tree that the Tab key stops at.
function moveTabStop(tree, item, { focus }) {
  if (!item) return;
  tree.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  item.setAttribute("tabindex", 0);
  if (focus) item.focus();
}
