// Paints what lies over the rows: the veil that sets off the critical path and what was found, the
// selection, and the arrow from a launch.
/* global page, view, INK, BAR_HEIGHT, ROW_HEIGHT, firstEndingAfter, timeOf, gapAround, launchOf,
   findRuns, clamp */
/* exported paintHighlights, paintSelection, paintArrow, paintDrag */

const PATH_COLOUR = "#d9482b";
const FOUND_COLOUR = "#d4148f";

// Sets the columns of pixels in which the row has a slice that passes the test.
function columnsOf(row, scale, passes) {
  const columns = new Uint8Array(scale.width);
  let index = firstEndingAfter(row.end, scale.start - 1);
  for (; index < row.count && row.start[index] <= scale.end; ++index) {
    if (!passes(index)) continue;
    const left = Math.max(Math.floor(scale.xOf(row.start[index])), 0);
    columns.fill(1, left, Math.max(Math.ceil(scale.xOf(row.end[index])), left + 1));
  }
  return columns;
}

// Pales the row outside the columns, and underlines it within them.
function paintVeil(context, y, columns, colour) {
  for (let left = 0, right = 0; left < columns.length; left = right) {
    while (right < columns.length && columns[right] === columns[left]) ++right;
    context.fillStyle = columns[left] ? colour : "rgba(255, 255, 255, 0.66)";
    const top = columns[left] ? BAR_HEIGHT : 0;
    context.fillRect(left, y + top, right - left, ROW_HEIGHT - top);
  }
}

// `placed` has {row, y} for each row on the canvas.
function paintHighlights(context, placed, scale) {
  const path = view.showsPath && page.rows.find((row) => row.lane.kind === "path");
  const {names, rows} = findRuns(view);
  const pathByOwner = new Map();
  for (const {row, y} of placed) {
    const {kind, owner} = row.lane;
    if (kind === "steps" || kind === "path") continue;
    if (names) {
      const columns = columnsOf(row, scale, (index) => rows.has(row) && names[row.label[index]]);
      paintVeil(context, y, columns, FOUND_COLOUR);
    } else if (path) {
      if (!pathByOwner.has(owner)) {
        const isOwners = (index) => owner !== 0 && path.link[index] === owner;
        pathByOwner.set(owner, columnsOf(path, scale, isOwners));
      }
      const ofOwner = pathByOwner.get(owner);
      const columns = columnsOf(row, scale, () => true).map((isUsed, x) => isUsed & ofOwner[x]);
      paintVeil(context, y, columns, PATH_COLOUR);
    }
  }
}

function paintBand(context, {start, end}, scale, height, colour) {
  const left = clamp(scale.xOf(start), -2, scale.width + 2);
  context.fillStyle = colour;
  context.fillRect(left, 0, clamp(scale.xOf(end), -2, scale.width + 2) - left, height);
}

// A band across all the lanes shows what else happened during the selection.
function paintSelection(context, layout, scale) {
  const {row} = view.selected;
  const time = timeOf(view.selected);
  const band = row.lane.kind === "idle" ? gapAround(view.selected) : time;
  paintBand(context, band, scale, layout.height, "rgba(31, 95, 191, 0.07)");
  const y = layout.yOfRow(row);
  if (y === null) return;
  const left = clamp(scale.xOf(time.start), -4, scale.width + 4);
  context.strokeStyle = INK;
  context.lineWidth = 2;
  context.strokeRect(left, y, clamp(scale.xOf(time.end), -4, scale.width + 4) - left, BAR_HEIGHT);
}

// The arrow starts at the call, or at the heading of its thread if that is closed.
function paintArrow(context, work, layout, scale) {
  const launch = launchOf(work);
  if (!launch?.group) return;
  const middleOf = (row, group) =>
    ((row && layout.yOfRow(row)) ?? layout.yOfGroup(group) + 3) + BAR_HEIGHT / 2;
  const xOf = (time) => clamp(scale.xOf(time), -scale.width, 2 * scale.width);
  const from = {x: xOf(launch.time), y: middleOf(launch.call?.row, launch.group)};
  const to = {x: xOf(timeOf(work).start), y: middleOf(work.row, work.row.lane.group)};
  const bend = Math.max(Math.abs(to.x - from.x) / 2, 30);
  for (const [colour, width] of [["#fff", 4], [INK, 1.5]]) {
    context.strokeStyle = colour;
    context.lineWidth = width;
    context.beginPath();
    context.moveTo(from.x, from.y);
    context.bezierCurveTo(from.x, (from.y + to.y) / 2, to.x - bend, to.y, to.x - 6, to.y);
    context.stroke();
  }
  context.fillStyle = INK;
  context.beginPath();
  context.arc(from.x, from.y, 3, 0, 2 * Math.PI);
  context.moveTo(to.x, to.y);
  context.lineTo(to.x - 8, to.y - 4.5);
  context.lineTo(to.x - 8, to.y + 4.5);
  context.fill();
}

function paintDrag(context, time, layout, scale) {
  paintBand(context, time, scale, layout.height, "rgba(31, 95, 191, 0.2)");
}
