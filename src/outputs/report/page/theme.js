"use strict";
// Follows the system's light or dark setting, until the reader chooses.

const themeValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function seriesColor(number) {
  const colors = themeValue("--series").split(" ");
  return colors[number % colors.length];
}

function setUpTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = (isDark) => {
    root.dataset.theme = isDark ? "dark" : "light";
    byId("theme").textContent = isDark ? "Light theme" : "Dark theme";
  };
  const change = (isDark) => {
    apply(isDark);
    timeRange.notify("view");
  };
  system.addEventListener("change", () => change(system.matches));
  byId("theme").addEventListener("click", () => change(root.dataset.theme !== "dark"));
  apply(system.matches);
}
