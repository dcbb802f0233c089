// What the reader is looking at. Controls change it, the parts of the page follow it, and the URL
// keeps it.
/* global page, clamp */
/* exported ROWS_OF_CLOSED_LANE, view, changeView, onViewChange, isOpen, toggledFor,
   withinRecording, followUrl */

const MIN_SHOWN_NS = 20;
const ROWS_OF_CLOSED_LANE = 3;
// Browsers limit how often a page may change its URL.
const URL_DELAY_MS = 150;

const view = {
  start: 0,
  end: 1,
  selected: null,  // A slice.
  query: "",  // What is being found on the timeline.
  queryKind: "",  // The kind of lane in which it is looked for first, if any.
  showsPath: false,
  toggled: [],  // The ids of the groups and lanes that the reader has opened or closed.
  filter: "",  // For the tables.
};

const viewListeners = [];
let isRedrawDue = false;
let urlTimer = 0;

// Calls listener() once for each frame in which any of these fields has changed.
function onViewChange(fields, listener) {
  viewListeners.push({fields, listener, isDue: true});
}

function redrawView() {
  isRedrawDue = false;
  for (const entry of viewListeners) {
    if (!entry.isDue) continue;
    entry.isDue = false;
    entry.listener();
  }
}

function applyToView(changes) {
  const changed = Object.keys(changes).filter((field) => view[field] !== changes[field]);
  Object.assign(view, changes);
  for (const entry of viewListeners) {
    if (entry.fields.some((field) => changed.includes(field))) entry.isDue = true;
  }
  if (!isRedrawDue) requestAnimationFrame(redrawView);
  isRedrawDue = true;
}

// A jump is a new entry in the browser's history, so that Back returns from it.
function changeView(changes, {isJump = false} = {}) {
  clearTimeout(urlTimer);
  if (isJump) history.replaceState(null, "", urlOfView());
  applyToView(changes);
  if (isJump) history.pushState(null, "", urlOfView());
  else urlTimer = setTimeout(() => history.replaceState(null, "", urlOfView()), URL_DELAY_MS);
}

// Returns the nearest time that can be shown.
function withinRecording(start, end) {
  const whole = page.timeline;
  const length = Math.min(Math.max(end - start, MIN_SHOWN_NS), whole.end - whole.start);
  const first = clamp((start + end - length) / 2, whole.start, whole.end - length);
  return {start: first, end: first + length};
}

// A part is a group or a lane. A closed group shows no lanes, and a closed lane only its top rows.
const isOpen = (part) => part.is_open !== view.toggled.includes(part.id);

// Returns what `toggled` must be for the parts to be open, or to be closed.
function toggledFor(parts, open) {
  const others = view.toggled.filter((id) => parts.every((part) => part.id !== id));
  return [...others, ...parts.filter((part) => part.is_open !== open).map((part) => part.id)];
}

function urlOfView() {
  const fields = new URLSearchParams({time: `${Math.round(view.start)}-${Math.round(view.end)}`});
  if (view.selected) fields.set("slice", `${view.selected.row.id}-${view.selected.index}`);
  if (view.query) fields.set("find", view.query);
  if (view.query && view.queryKind) fields.set("in", view.queryKind);
  if (view.showsPath) fields.set("path", "1");
  if (view.toggled.length > 0) fields.set("toggled", view.toggled.join("-"));
  if (view.filter) fields.set("filter", view.filter);
  return `#${fields}`;
}

// The URL may have been typed, or be that of another recording, so what does not fit is ignored.
function viewOfUrl() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const numbers = (key) => (fields.get(key)?.match(/\d{1,18}/g) ?? []).map(Number);
  const [start, end] = numbers("time");
  const [rowId, index] = numbers("slice");
  const row = page.rows[rowId];
  return {
    ...(start < end ? withinRecording(start, end) : withinRecording(0, page.timeline.end * 2)),
    selected: index < row?.count ? {row, index} : null,
    query: fields.get("find") ?? "",
    queryKind: fields.get("in") ?? "",
    showsPath: fields.has("path"),
    toggled: numbers("toggled"),
    filter: fields.get("filter") ?? "",
  };
}

function followUrl() {
  applyToView(viewOfUrl());
  redrawView();
  addEventListener("hashchange", () => {
    clearTimeout(urlTimer);
    applyToView(viewOfUrl());
  });
}
