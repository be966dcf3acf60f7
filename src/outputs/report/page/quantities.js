"use strict";
// Formats values for people, in the style of the text summary.

const threeDigits = (value) => value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0);

function showBytes(bytes) {
  if (bytes < 1000) return `${Math.round(bytes)} B`;
  const power = clamp(Math.ceil(Math.log(bytes / 999.5) / Math.log(1024)), 1, 5);
  return `${threeDigits(bytes / 1024 ** power)} ${"KMGTP"[power - 1]}iB`;
}

function showSeconds(seconds) {
  if (seconds === 0) return "0 s";
  if (seconds < 0.9995e-3) return `${Math.round(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${(seconds * 1e3).toFixed(seconds < 9.95e-3 ? 1 : 0)} ms`;
  if (seconds < 119.5) return `${threeDigits(seconds)} s`;
  return showElapsed(seconds, seconds < 3600 ? 1 : seconds < 48 * 3600 ? 60 : 3600);
}

// A time into the run, precise enough to tell apart times that are `step` seconds apart.
function showElapsed(seconds, step) {
  const decimals = clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 3);
  const precision = step >= 3600 ? 3600 : step >= 60 ? 60 : 10 ** -decimals;
  let rest = Math.round(Math.max(seconds, 0) / precision) * precision;
  if (rest < 60) return `${rest.toFixed(decimals)} s`;
  const parts = [];
  for (const [letter, size] of [["d", 86400], ["h", 3600], ["m", 60]]) {
    const count = Math.floor(rest / size + 1e-9);
    if (count > 0) parts.push(count + letter);
    rest -= count * size;
  }
  if (rest > precision / 2) parts.push(`${rest.toFixed(decimals)}s`);
  return parts.join(" ");
}

function showQuantity(value, unit) {
  if (Number.isNaN(value)) return "–";
  switch (unit) {
    case "bytes": return showBytes(value);
    case "bytes/s": return `${showBytes(value)}/s`;
    case "seconds": return showSeconds(value);
    case "cores": return `${threeDigits(value)} ${value === 1 ? "core" : "cores"}`;
    case "percent": return `${Math.round(value)}%`;
    case "watts": return `${Math.round(value)} W`;
    case "°C": return `${Math.round(value)} °C`;
    case "hertz": return `${Math.round(value / 1e6)} MHz`;
    default: return Math.round(value).toLocaleString("en");
  }
}

const showShare = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;

function showWallTime(milliseconds, options) {
  const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  return new Date(milliseconds).toLocaleString("en-GB", { ...clock, ...options });
}
