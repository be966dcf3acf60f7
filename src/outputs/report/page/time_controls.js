"use strict";
// Turns the pointer, the keyboard and the buttons into changes of the time range.

const lengthInView = () => timeRange.view.to - timeRange.view.from;

function timeAtPointer(event) {
  const { left, width } = byId("overlay").getBoundingClientRect();
  return timeRange.view.from + clamp((event.clientX - left) / width, 0, 1) * lengthInView();
}

function handlePointer(tracks) {
  let press = null;
  const isInSelection = (time) => time >= timeRange.selection?.from && time <= timeRange.selection?.to;
  const isOnHeading = (event) => event.target.closest("summary, button") !== null;

  tracks.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || isOnHeading(event)) return;
    press = { x: event.clientX, time: timeAtPointer(event), isDrag: false };
    tracks.setPointerCapture(event.pointerId);
  });
  tracks.addEventListener("pointermove", (event) => {
    if (press && Math.abs(event.clientX - press.x) > 2) press.isDrag = true;
    if (press?.isDrag) timeRange.select(press.time, timeAtPointer(event));
    timeRange.setCursor(press?.isDrag ? null : timeAtPointer(event));
  });
  tracks.addEventListener("pointerup", () => {
    if (press && !press.isDrag && !isInSelection(press.time)) timeRange.deselect();
    press = null;
  });
  tracks.addEventListener("pointercancel", () => (press = null));
  tracks.addEventListener("pointerleave", () => timeRange.setCursor(null));
  tracks.addEventListener("dblclick", (event) => {
    if (isOnHeading(event)) return;
    if (isInSelection(timeAtPointer(event))) timeRange.zoomIn();
    else timeRange.reset();
  });
  tracks.addEventListener("wheel", (event) => {
    const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (event.ctrlKey || event.metaKey) {
      timeRange.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 120), timeAtPointer(event));
    } else if (isSideways && timeRange.isZoomed) {
      timeRange.pan(((event.deltaX || event.deltaY) / tracks.clientWidth) * lengthInView());
    } else {
      return;
    }
    event.preventDefault();
  }, { passive: false });
}

function handleKeys(tracks) {
  let anchor = null;
  const moveTo = (destination, event) => {
    if (!event.shiftKey) anchor = null;
    else if (anchor === null || !timeRange.selection) anchor = timeRange.cursor ?? timeRange.view.from;
    timeRange.setCursor(destination);
    const { cursor, view } = timeRange;
    if (anchor !== null) timeRange.select(anchor, cursor);
    timeRange.pan(cursor - clamp(cursor, view.from, view.to));
  };
  const step = (direction) => (event) => {
    const slots = Math.max(Math.round(lengthInView() / 50 / grid.width), 1);
    const start = timeRange.cursor ?? timeRange.view.from;
    moveTo(slotStart(Math.round((start - grid.begin) / grid.width) + direction * slots), event);
  };
  onKeys(tracks, {
    ArrowLeft: step(-1),
    ArrowRight: step(1),
    Home: (event) => moveTo(grid.begin, event),
    End: (event) => moveTo(grid.end, event),
    Enter: (event) => event.target === tracks && timeRange.zoomIn(),
    "+": () => timeRange.zoomIn(),
    "=": () => timeRange.zoomIn(),
    "-": () => timeRange.zoom(2),
    Escape: () => (timeRange.selection ? timeRange.deselect() : timeRange.reset()),
  });
  tracks.addEventListener("blur", () => timeRange.setCursor(null));
}

function setUpTimeControls() {
  handlePointer(byId("tracks"));
  handleKeys(byId("tracks"));
  byId("zoom-in").addEventListener("click", () => timeRange.zoomIn());
  byId("zoom-out").addEventListener("click", () => timeRange.zoom(2));
  byId("whole-run").addEventListener("click", () => timeRange.reset());
}
