// The keyboard on the timeline.
/* global view, changeView, byId, openRows, timeOf, longestSliceWithin, firstEndingAfter, zoomBy,
   panBy, showAll, fitSelection, showSlice, clamp */
/* exported followKeyboard */

const KEY_ZOOM_FACTOR = 1.5;
const KEY_PAN_SHARE = 0.2;

// Zooming keeps the selection in place, if it is in view.
function zoomByKey(factor) {
  const time = view.selected && timeOf(view.selected);
  const middle = time && (time.start + time.end) / 2;
  zoomBy(factor, time && middle > view.start && middle < view.end ? middle : undefined);
}

// Moves along the selected row. Without a selection, it pans.
function selectAlong(direction) {
  if (!view.selected) return panBy(direction * KEY_PAN_SHARE);
  const {row, index} = view.selected;
  showSlice({row, index: clamp(index + direction, 0, row.count - 1)});
}

// Moves to the next row that has a slice in view, and there to the one nearest in time.
function selectAcross(direction) {
  const rows = openRows();
  const time = view.selected ? timeOf(view.selected) : view;
  const from = rows.indexOf(view.selected?.row);
  for (const row of direction > 0 ? rows.slice(from + 1) : rows.slice(0, from).reverse()) {
    const next = Math.min(firstEndingAfter(row.end, time.start), row.count - 1);
    const isNextInView = row.start[next] < view.end && row.end[next] > view.start;
    const slice = longestSliceWithin([row], time) ??
      (isNextInView ? {row, index: next} : longestSliceWithin([row], view));
    if (slice) return showSlice(slice);
  }
}

const TIMELINE_KEYS = {
  "w": () => zoomByKey(1 / KEY_ZOOM_FACTOR),
  "+": () => zoomByKey(1 / KEY_ZOOM_FACTOR),
  "=": () => zoomByKey(1 / KEY_ZOOM_FACTOR),
  "s": () => zoomByKey(KEY_ZOOM_FACTOR),
  "-": () => zoomByKey(KEY_ZOOM_FACTOR),
  "a": () => panBy(-KEY_PAN_SHARE),
  "d": () => panBy(KEY_PAN_SHARE),
  "f": () => fitSelection(),
  "0": () => showAll(),
  "/": () => byId("find").focus(),
  "escape": () => changeView({selected: null, query: ""}),
  "arrowleft": () => selectAlong(-1),
  "arrowright": () => selectAlong(1),
  "arrowup": () => selectAcross(-1),
  "arrowdown": () => selectAcross(1),
};

// The arrows scroll the page, so the timeline has them only while the focus is in it. The other
// keys work from anywhere but a field of text.
function followKeyboard() {
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    if (!Object.hasOwn(TIMELINE_KEYS, key)) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input:not([type=checkbox]), select")) return;
    if (key.startsWith("arrow") && !byId("timeline").contains(event.target)) return;
    event.preventDefault();
    TIMELINE_KEYS[key]();
  });
}
