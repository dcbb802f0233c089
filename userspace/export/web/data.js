// Unpacks the data that export/html.cpp puts in the page, and answers questions about its rows.
//
// A row has a list for each field of its slices, in order of time, and a list of bins. A slice is
// passed around as {row, index}. export/chart.h explains the fields.
/* global DecompressionStream, byId */
/* exported page, loadPage, wholeName, shortName, titleOf, firstEndingAfter, binsWithin, timeOf,
   longestSliceWithin, sharesWithin, stackFrames */

const page = {};

function unpackBin([start, length, count, ...rest]) {
  const shares = [];
  for (let i = 0; i < rest.length; i += 2) shares.push([rest[i], rest[i + 1]]);
  return {start, end: start + length, count, shares};
}

function unpackRow(packed, lane) {
  const count = packed.pause.length;
  const zeros = new Uint8Array(count);
  const row = {lane, count, start: new Float64Array(count), end: new Float64Array(count)};
  for (let index = 0, time = 0; index < count; ++index) {
    row.start[index] = time += packed.pause[index];
    row.end[index] = time += packed.length?.[index] ?? 0;
  }
  for (const field of ["label", "category", "stack", "detail", "link", "latency", "bytes"]) {
    row[field] = packed[field] ?? zeros;
  }
  row.bins = packed.bins.map(unpackBin);
  row.binEnds = row.bins.map((bin) => bin.end);
  row.id = page.rows.push(row) - 1;
  return row;
}

async function loadPage() {
  const text = atob(byId("data").textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) bytes[i] = text.charCodeAt(i);
  const inflated = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  Object.assign(page, await new Response(inflated).json(), {rows: []});

  // Groups and lanes are numbered together, since both can be opened and closed.
  let id = 0;
  for (const group of page.timeline.groups) {
    group.id = id++;
    for (const lane of group.lanes) {
      Object.assign(lane, {group, id: id++, is_open: lane.kind === "work"});
      lane.rows = lane.rows.map((packed) => unpackRow(packed, lane));
    }
  }
}

const wholeName = (id) => page.names.whole[id];
const shortName = (id) => page.names.short[id] || page.names.whole[id];

// A slice that has no name of its own goes by its category.
function titleOf({row, index}) {
  return shortName(row.label[index]) || page.timeline.categories[row.category[index]].name;
}

const timeOf = ({row, index}) => ({start: row.start[index], end: row.end[index]});

// Returns the index of the first of the sorted ends that is later than the time.
function firstEndingAfter(ends, time) {
  let low = 0;
  for (let high = ends.length; low < high;) {
    const middle = (low + high) >> 1;
    if (ends[middle] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

function binsWithin(row, {start, end}) {
  const first = firstEndingAfter(row.binEnds, start);
  let last = first;
  while (last < row.bins.length && row.bins[last].start < end) ++last;
  return row.bins.slice(first, last);
}

// Returns the slice of these rows that has the most of the time, or null.
function longestSliceWithin(rows, {start, end}) {
  let longest = null;
  let longestNs = -1;
  for (const row of rows) {
    let index = firstEndingAfter(row.end, start);
    for (; index < row.count && row.start[index] < end; ++index) {
      const ns = Math.min(row.end[index], end) - Math.max(row.start[index], start);
      if (ns > longestNs) [longest, longestNs] = [{row, index}, ns];
    }
  }
  return longest;
}

// Returns the number of slices in the time, and [category, ns] for each category, largest first.
function sharesWithin(row, {start, end}) {
  const sums = new Map();
  const add = (category, ns) => sums.set(category, (sums.get(category) ?? 0) + ns);
  let count = 0;
  let index = firstEndingAfter(row.end, start);
  for (; index < row.count && row.start[index] < end; ++index, ++count) {
    add(row.category[index], Math.min(row.end[index], end) - Math.max(row.start[index], start));
  }
  for (const bin of binsWithin(row, {start, end})) {
    const inside = Math.min(bin.end, end) - Math.max(bin.start, start);
    for (const [category, ns] of bin.shares) {
      add(category, ns * inside / Math.max(bin.end - bin.start, 1));
    }
    count += bin.count;
  }
  return {count, shares: [...sums].sort((a, b) => b[1] - a[1])};
}

// The innermost frame comes first.
function stackFrames(stack) {
  const frames = [];
  while (stack !== 0) {
    const [caller, name, place, isOwn] = page.names.stacks[stack];
    frames.push({name: shortName(name), place: wholeName(place), isOwn: isOwn === 1});
    stack = caller;
  }
  return frames;
}
