"use strict";
// Puts the page together.

function main() {
  const hasCode = data.stacks.frames !== "";
  byId("code").hidden = !hasCode;
  byId("explorer").classList.toggle("without-code", !hasCode);

  // A moment is {from, to}. A finding's also names a section of the timelines, and a process.
  const visit = (moment) => {
    timelines.open(moment.section);
    code?.chooseProcess(moment);
    timeRange.visit(moment.from, moment.to);
    byId("tracks").focus({ preventScroll: true });
    // Unlike scrollIntoView(), this leaves a notebook around the report where it is.
    scrollBy(0, byId("explorer").getBoundingClientRect().top - 12);
  };

  setUpTheme();
  showHeading();
  showFindings(visit);
  showTiles();
  showTables(visit);
  const timelines = new Timelines((rank) => code?.showProcess(rank));
  const code = hasCode ? new CodePanel() : null;
  setUpSteering();
}

main();
