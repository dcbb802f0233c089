// The ways to move about the timeline, which the mouse, the keyboard and the links all use.
/* global page, view, changeView, withinRecording, toggledFor, byId, timeOf, longestSliceWithin,
   rowsOf, gapAround, placesIn, ROWS_OF_CLOSED_LANE */
/* exported zoomBy, panBy, showAll, fitSelection, selectSlice, showSlice, goToTime, goToSlice,
   goToPlace, exportCommand */

// What is shown on either side of a time that is fitted, as a share of it.
const MARGIN_SHARE = 0.3;

// A factor over 1 shows more time. The time `fixed` stays where it is.
function zoomBy(factor, fixed = (view.start + view.end) / 2) {
  const start = fixed - (fixed - view.start) * factor;
  changeView(withinRecording(start, start + (view.end - view.start) * factor));
}

function panBy(share) {
  const ns = share * (view.end - view.start);
  changeView(withinRecording(view.start + ns, view.end + ns));
}

const showAll = () => changeView(withinRecording(page.timeline.start, page.timeline.end));

function withMargins({start, end}) {
  const margin = MARGIN_SHARE * (end - start);
  return withinRecording(start - margin, end + margin);
}

function fitSelection() {
  if (!view.selected) return;
  const isIdle = view.selected.row.lane.kind === "idle";
  changeView(withMargins(isIdle ? gapAround(view.selected) : timeOf(view.selected)));
}

const selectSlice = (slice) => changeView({selected: slice});

// Returns the changes that select the slice, and open what hides it.
function selecting(slice) {
  const {lane} = slice.row;
  const isDeep = lane.rows.indexOf(slice.row) >= ROWS_OF_CLOSED_LANE;
  return {selected: slice, toggled: toggledFor(isDeep ? [lane.group, lane] : [lane.group], true)};
}

// Selects the slice, and pans to it only if it is out of view.
function showSlice(slice) {
  const {start, end} = timeOf(slice);
  const half = (view.end - view.start) / 2;
  const isInView = end >= view.start && start <= view.end;
  const time = isInView ? {} : withinRecording(start - half, start + half);
  changeView({...selecting(slice), ...time});
}

// Brings the timeline on screen, and fits the time. `changes` are further ones to the view.
function goToTime(time, changes = {}) {
  changeView({...withMargins(time), selected: null, ...changes}, {isJump: true});
  byId("timeline").scrollIntoView();
  byId("scroller").focus({preventScroll: true});
}

function goToSlice(slice, changes = {}) {
  goToTime(timeOf(slice), {...selecting(slice), ...changes});
}

// A place is a time, a kind of lane and the title of a group. Without a title, it is in the first.
function goToPlace(place) {
  const {groups} = page.timeline;
  const group = place.group ? groups.find((each) => each.title === place.group) : groups[0];
  const slice = group && longestSliceWithin(rowsOf(group, place.kind), place);
  if (!slice) return goToTime(place);
  // A gap is best explained by the place that has the most of it.
  goToTime(place, selecting(place.kind === "idle" ? placesIn(gapAround(slice))[0].slice : slice));
}

// Returns the command that exports a time of the recording. `flags` must be quoted already.
function exportCommand({start, end}, flags = "") {
  const seconds = (ns) => `+${(ns / 1e9).toFixed(9).replace(/\.?0+$/, "")}`;
  const window = `${seconds(Math.floor(start))},${seconds(Math.ceil(end))}`;
  return `${page.command} -i${page.files}${flags} --time ${window} -o window.html`;
}
