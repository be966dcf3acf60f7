"use strict";
// Chooses round values for the axes' ticks. A tick is {at, label}.

// The least of 1, 2, 5, 10, 20 and so on that is at least `value`.
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].find((digit) => digit * power >= value * (1 - 1e-9)) * power;
}

function timeTicks({ from, to }, pixels) {
  const least = ((to - from) * 90) / Math.max(pixels, 180);
  const clockSteps = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
  const step = least <= 10
    ? roundUp(least)
    : clockSteps.find((one) => one >= least) ?? 86400 * roundUp(Math.max(least / 86400, 1));
  const ticks = [];
  for (let count = Math.ceil(from / step - 1e-9); count * step <= to; ++count) {
    ticks.push({ at: count * step, label: showElapsed(count * step, step) });
  }
  return ticks;
}

// The ticks from zero up to `top`.
function valueTicks(top, unit) {
  const least = top / 3.6;
  let step = roundUp(least);
  if (unit.startsWith("bytes")) step = 2 ** Math.max(Math.ceil(Math.log2(least)), 0);
  if (unit === "count") step = Math.max(step, 1);
  const ticks = [];
  for (let count = 0; count * step <= top; ++count) {
    const text = showQuantity(count * step, unit).replace(/(\.\d*?)0+(?= )/, "$1").replace(". ", " ");
    ticks.push({ at: count * step, label: count ? text : "0" });
  }
  return ticks;
}
