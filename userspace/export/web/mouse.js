// The mouse on the timeline: hovering, selecting, dragging and the wheel.
/* global page, view, changeView, onViewChange, withinRecording, byId, clamp, timeScale, rowAt,
   showDrag, MIN_BAR_WIDTH, longestSliceWithin, sharesWithin, binsWithin, timeOf, titleOf, counted,
   formatDuration, formatPercent, describeCounters, showTooltip, hideTooltip, zoomBy, panBy,
   selectSlice, fitSelection, showAll, hasCause */
/* exported followMouse */

const MIN_DRAG_PIXELS = 4;
const REACH_PIXELS = 3;  // A thin slice is hit from this far away.
const MAX_TOOLTIP_SHARES = 8;

// Zooming is in proportion to the wheel's travel, so that a trackpad's many small events add up to
// what one large one does. A mouse's notch counts as the limit.
const ZOOM_PER_WHEEL_PIXEL = 0.009;
const MAX_WHEEL_PIXELS = 40;
const PIXELS_PER_WHEEL_LINE = 16;

let pointer = null;  // The latest event of a pointer that is over the timeline.
let dragStart = null;  // The event that pressed the button.

const plotX = (event) => event.clientX - byId("plot").getBoundingClientRect().left;

function timeAt(event) {
  const {start, width, nsPerPixel} = timeScale();
  return start + clamp(plotX(event), 0, width) * nsPerPixel;
}

function timeAround(event, pixels) {
  const reach = pixels * timeScale().nsPerPixel;
  return {start: timeAt(event) - reach, end: timeAt(event) + reach};
}

// Returns the slice under the pointer, or else the longest near it, or null.
function sliceAt(event) {
  const row = rowAt(event.clientY);
  if (!row || plotX(event) < 0) return null;
  const under = longestSliceWithin([row], timeAround(event, 0.01));
  if (under || binsWithin(row, timeAround(event, 0.01)).length > 0) return under;
  return longestSliceWithin([row], timeAround(event, REACH_PIXELS));
}

function describeSlice(slice) {
  const {start, end} = timeOf(slice);
  const {row, index} = slice;
  const {name} = page.timeline.categories[row.category[index]];
  const cause = hasCause(row, index) && row.label[index] !== 0 ? `, ${name}` : "";
  return [titleOf(slice), formatDuration(end - start) + cause];
}

function describeShares({count, shares}, ns) {
  const what = count > 0 ? `${counted(count, "slice")} binned in` : "The mean over";
  const lines = shares.map(([category, part]) =>
    `${formatPercent(part / ns)}  ${page.timeline.categories[category].name}`);
  const rest = lines.splice(MAX_TOOLTIP_SHARES).length;
  return [`${what} ${formatDuration(ns)}`, ...lines, ...(rest > 0 ? [`and ${rest} more`] : [])];
}

// Where a pixel holds several slices, the tooltip has their shares, as the picture does.
function describeRow(row, event) {
  const [bin] = binsWithin(row, timeAround(event, 0.01));
  if (bin) return describeShares(sharesWithin(row, bin), bin.end - bin.start);
  const slice = sliceAt(event);
  if (!slice) return [];
  const {start, end} = timeOf(slice);
  const pixel = timeAround(event, 0.5);
  const inPixel = sharesWithin(row, pixel);
  const isCrowded = end - start < MIN_BAR_WIDTH * timeScale().nsPerPixel && inPixel.count > 1;
  return isCrowded ? describeShares(inPixel, pixel.end - pixel.start) : describeSlice(slice);
}

// What is under a resting pointer changes with every zoom, pan and scroll.
function updateTooltip() {
  if (!pointer) return;
  const element = document.elementFromPoint(pointer.clientX, pointer.clientY);
  if (!byId("scroller").contains(element) || plotX(pointer) < 0) return hideTooltip();
  const row = rowAt(pointer.clientY);
  const lines = row ? describeRow(row, pointer) : describeCounters(element, timeAt(pointer));
  showTooltip(lines, pointer);
}

// Returns null unless the button is down and the pointer has moved far enough.
function draggedTo(event) {
  if (!dragStart || Math.abs(event.clientX - dragStart.clientX) < MIN_DRAG_PIXELS) return null;
  const times = [timeAt(dragStart), timeAt(event)];
  return {start: Math.min(...times), end: Math.max(...times)};
}

function onDragMove(event) {
  if (!dragStart) return;
  const time = draggedTo(event);
  showDrag(time);
  if (time) showTooltip([formatDuration(time.end - time.start)], event);
}

function onRelease(event) {
  if (!dragStart) return;
  const time = draggedTo(event);
  dragStart = null;
  showDrag(null);
  hideTooltip();
  if (time) changeView(withinRecording(time.start, time.end), {isJump: true});
  else selectSlice(sliceAt(event));
}

// With Ctrl the wheel zooms around the pointer. With Shift, or sideways, it pans.
function onWheel(event) {
  pointer = event;
  const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
  const zooms = event.ctrlKey || event.metaKey;
  if (!zooms && !event.shiftKey && !isSideways) return;
  event.preventDefault();
  const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_WHEEL_LINE;
  const pixels = unit * (isSideways ? event.deltaX : event.deltaY);
  if (!zooms) return panBy(pixels / timeScale().width);
  const travel = clamp(pixels, -MAX_WHEEL_PIXELS, MAX_WHEEL_PIXELS);
  zoomBy(Math.exp(ZOOM_PER_WHEEL_PIXEL * travel), timeAt(event));
}

function followMouse() {
  const scroller = byId("scroller");
  scroller.addEventListener("pointermove", (event) => {
    pointer = event;
    updateTooltip();
  });
  scroller.addEventListener("pointerleave", () => {
    pointer = null;
    hideTooltip();
  });
  scroller.addEventListener("pointerdown", (event) => {
    const isOnPlot = plotX(event) >= 0 && plotX(event) < timeScale().width;
    if (event.button === 0 && isOnPlot && !event.target.closest("button")) dragStart = event;
  });
  byId("canvas").addEventListener("dblclick", () => view.selected ? fitSelection() : showAll());
  scroller.addEventListener("wheel", onWheel, {passive: false});
  addEventListener("pointermove", onDragMove);
  addEventListener("pointerup", onRelease);
  addEventListener("pointercancel", () => {
    dragStart = null;
    showDrag(null);
  });
  addEventListener("scroll", updateTooltip, {capture: true});
  onViewChange(["start", "end", "toggled"], updateTooltip);
}
