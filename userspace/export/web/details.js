// The panel that says all that is known of the selected slice.
/* global page, view, onViewChange, byId, addElement, addButton, addShareBar, wholeName, shortName,
   titleOf, timeOf, stackFrames, sharesWithin, gapAround, workEnding, idleBefore, launchOf,
   workLaunchedBy, formatDuration, formatExactTime, formatExactLength, formatPercent, formatBytes,
   formatCount, counted, withMicroSign, showSlice, goToRunsOf, placesIn */
/* exported followSelection */

const MAX_PLACES_IN_GAP = 5;

const causeOf = ({row, index}) => page.timeline.categories[row.category[index]].name;

// Adds a column of the panel, and returns a function that adds a fact to it. A fact with an action
// is a link.
function addFacts(title, shares) {
  const column = addElement(byId("details"), "div");
  addElement(column, "h3", {text: title});
  if (shares) addShareBar(column, shares);
  const list = addElement(column, "dl");
  return (name, text, action) => {
    if (!text) return;
    addElement(list, "dt", {text: name});
    const value = addElement(list, "dd", {text: action ? undefined : text});
    if (action) addButton(value, text, action);
  };
}

// The panel is rebuilt, so the focus goes to the timeline in place of the link that had it.
const selectionOf = (slice) => slice && (() => {
  showSlice(slice);
  byId("scroller").focus({preventScroll: true});
});

function addTimes(addFact, {start, end}) {
  addFact("Length", formatExactLength(end - start));
  addFact("Start", formatExactTime(start));
  addFact("End", formatExactTime(end));
}

function addName(addFact, {row, index}) {
  const name = row.label[index];
  addFact("Runs", "Find them all", () => goToRunsOf(name, row.lane.kind));
  if (shortName(name) !== wholeName(name)) addFact("Whole name", wholeName(name));
}

// Returns a text such as "load (data.py:8)".
function placeOf({row, index}) {
  const name = shortName(row.label[index]);
  const frame = stackFrames(row.stack[index]).find((each) => each.name === name);
  const hasLine = /:\d+$/.test(frame?.place ?? "");
  return hasLine ? `${name} (${frame.place.split("/").pop()})` : name;
}

function addStack(title, {row, index}) {
  const frames = stackFrames(row.stack[index]);
  if (frames.length === 0) return;
  const column = addElement(byId("details"), "div");
  addElement(column, "h3", {text: `${title}, innermost first`});
  const list = addElement(column, "ol", {className: "stack"});
  for (const {name, place, isOwn} of frames) {
    const item = addElement(list, "li", {text: `${name} `, className: isOwn ? "own" : ""});
    addElement(item, "span", {text: place.split("/").pop()}).title = place;
  }
  // The runtime's frames come first, and may be too many for the user's own to be in view.
  const own = list.querySelector(".own");
  if (own) column.scrollTop = own.offsetTop - column.offsetTop - column.clientHeight / 2;
}

function showWork(slice) {
  const {row, index} = slice;
  const addFact = addFacts(titleOf(slice));
  addTimes(addFact, timeOf(slice));
  addFact("On", `${row.lane.group.title}, ${row.lane.name}`);
  const bytes = row.bytes[index];
  if (bytes > 0) addFact("Size", `${formatBytes(bytes)} (${formatCount(bytes)} bytes)`);
  addName(addFact, slice);

  const addLaunchFact = addFacts("Its launch");
  const launch = launchOf(slice);
  addLaunchFact("Call", launch ? wholeName(row.detail[index]) : "not recorded",
    selectionOf(launch?.call));
  if (launch) {
    addLaunchFact("By", wholeName(row.link[index]));
    addLaunchFact("At", formatExactTime(launch.time));
    addLaunchFact("Until start", formatExactLength(row.latency[index]));
  }
  const idle = idleBefore(slice);
  if (idle) {
    const gap = gapAround(idle);
    const [[category]] = sharesWithin(gap.row, gap).shares;
    addLaunchFact("Gap before", `${formatDuration(gap.end - gap.start)}, mostly ${
      page.timeline.categories[category].name}`, selectionOf(idle));
  }
  addStack("The launch's stack", slice);
}

// This is for a stretch of idle time, or of a thread's state.
function showCause(slice) {
  const {row, index} = slice;
  const place = placeOf(slice);
  const addFact = addFacts(place ? `${causeOf(slice)} in ${place}` : causeOf(slice));
  addTimes(addFact, timeOf(slice));
  addFact(causeOf(slice) === "api_call" ? "Call" : "Note", wholeName(row.detail[index]));
}

function showGap(slice) {
  const gap = gapAround(slice);
  const ns = gap.end - gap.start;
  const title = `A gap of ${gap.isWhole ? "" : "at least "}${formatDuration(ns)} on ${
    gap.row.lane.group.title}`;
  const addFact = addFacts(title, sharesWithin(gap.row, gap).shares);
  addFact("Time", `${formatExactTime(gap.start)} to ${formatExactTime(gap.end)}`);
  const work = workEnding(gap);
  if (work) addFact("Ended by", titleOf(work), selectionOf(work));
  const places = placesIn(gap);
  const rest = places.splice(MAX_PLACES_IN_GAP);
  for (const place of places) {
    const name = shortName(gap.row.label[place.slice.index]);
    addFact(formatPercent(place.ns / ns), causeOf(place.slice) + (name ? ` in ${name}` : ""),
      selectionOf(place.slice));
  }
  const restNs = rest.reduce((sum, place) => sum + place.ns, 0);
  if (rest.length > 0) addFact(formatPercent(restNs / ns), counted(rest.length, "smaller place"));
}

function showOtherSlice(slice) {
  const {row, index} = slice;
  const {kind, name, group} = row.lane;
  const addFact = addFacts(titleOf(slice));
  addTimes(addFact, timeOf(slice));
  if (kind === "steps" || kind === "path") {
    addFact("Kind", causeOf(slice));
    addFact("Excess", withMicroSign(wholeName(row.detail[index])));
    addFact("On", wholeName(row.link[index]));
    return;
  }
  addFact("On", `${group.title}, ${name}`);
  const work = kind === "calls" && workLaunchedBy(slice);
  if (work) addFact("Launched", titleOf(work), selectionOf(work));
  addName(addFact, slice);
  addStack("Its stack", slice);
}

function showDetails() {
  byId("details").replaceChildren();
  const slice = view.selected;
  if (!slice) return;
  const {kind} = slice.row.lane;
  if (kind === "work") return showWork(slice);
  if (kind !== "idle" && kind !== "states") return showOtherSlice(slice);
  if (kind === "idle") showGap(slice);
  showCause(slice);
  addStack("The thread's stack", slice);
}

const followSelection = () => onViewChange(["selected"], showDetails);
