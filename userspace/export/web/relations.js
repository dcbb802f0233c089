// Finds the slices that belong with a slice: its gap, its launch, and the work that it launched.
/* global page, firstEndingAfter */
/* exported rowsOf, gapAround, placesIn, workEnding, idleBefore, launchOf, workLaunchedBy,
   launchedWorkOf */

const rowsOf = (group, kind) =>
  group.lanes.filter((lane) => lane.kind === kind).flatMap((lane) => lane.rows);

// Returns the slice of these rows whose start or end, as `edge` says, is exactly this time.
function sliceWithEdge(rows, edge, time) {
  for (const row of rows) {
    const index = firstEndingAfter(row[edge], time - 1);
    if (row[edge][index] === time) return {row, index};
  }
  return null;
}

// A gap is all the idle slices that touch. If it touches a bin too, it may be longer than it seems.
function gapAround({row, index}) {
  let first = index;
  let last = index;
  while (first > 0 && row.end[first - 1] === row.start[first]) --first;
  while (last + 1 < row.count && row.start[last + 1] === row.end[last]) ++last;
  const [start, end] = [row.start[first], row.end[last]];
  const isWhole = !row.bins.some((bin) => bin.end === start || bin.start === end);
  return {row, first, last, start, end, isWhole};
}

// Returns {slice, ns} for each cause and place in the gap, with its longest slice. The largest is
// first.
function placesIn({row, first, last}) {
  const places = new Map();
  const lengthOf = (index) => row.end[index] - row.start[index];
  for (let index = first; index <= last; ++index) {
    const key = `${row.category[index]} ${row.label[index]}`;
    const place = places.get(key) ?? {slice: {row, index}, ns: 0};
    place.ns += lengthOf(index);
    if (lengthOf(index) > lengthOf(place.slice.index)) place.slice = {row, index};
    places.set(key, place);
  }
  return [...places.values()].sort((a, b) => b.ns - a.ns);
}

const workEnding = (gap) => sliceWithEdge(rowsOf(gap.row.lane.group, "work"), "start", gap.end);

const idleBefore = ({row, index}) =>
  sliceWithEdge(rowsOf(row.lane.group, "idle"), "end", row.start[index]);

// Returns null if the launch was not recorded. The thread's group and its call are null if the page
// does not have them.
function launchOf({row, index}) {
  const thread = row.link[index];
  if (thread === 0) return null;
  const time = row.start[index] - row.latency[index];
  const group = page.timeline.groups.find((each) => each.lanes[0].owner === thread) ?? null;
  return {time, group, call: group && sliceWithEdge(rowsOf(group, "calls"), "start", time)};
}

// Returns the first work that the call launched, or null.
function workLaunchedBy(call) {
  const time = call.row.start[call.index];
  for (const row of page.rows.filter((each) => each.lane.kind === "work")) {
    for (let index = 0; index < row.count; ++index) {
      const isOfThread = row.link[index] === call.row.lane.owner;
      if (isOfThread && row.start[index] - row.latency[index] === time) return {row, index};
    }
  }
  return null;
}

// Returns the work to which the arrow leads when this slice is selected, or null.
function launchedWorkOf(slice) {
  const {kind} = slice.row.lane;
  if (kind === "idle") return workEnding(gapAround(slice));
  if (kind === "calls") return workLaunchedBy(slice);
  return kind === "work" ? slice : null;
}
