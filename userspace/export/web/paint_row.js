// Paints one row of the timeline.
//
// A slice that is wide enough is a bar. Thinner slices, and bins, are summed in each column of
// pixels, where each category is as tall as its share of that column's time. Nothing is rounded
// up, so a faint line below the row marks the columns that have anything at all.
/* global page, INK, shortName, titleOf, firstEndingAfter, binsWithin, clamp */
/* exported ROW_HEIGHT, BAR_HEIGHT, MIN_BAR_WIDTH, paintRow, hasCause */

const ROW_HEIGHT = 18;
const BAR_HEIGHT = 16;
const MIN_BAR_WIDTH = 2;
const MIN_LABELLED_WIDTH = 28;
const CHARACTER_WIDTH = 6.2;

// In these lanes a slice's shade goes by its name. Each entry is [hue, saturation].
const SHADES = {ranges: [215, 26], operators: [148, 28], frames: [35, 62], calls: [266, 42]};

// Returns dark ink for a light background, and white for a dark one. The weights are roughly how
// bright each primary looks.
function inkOn(colour) {
  if (!colour.startsWith("#")) return INK;
  const rgb = parseInt(colour.slice(1), 16);
  return 3 * (rgb >> 16) + 6 * (rgb >> 8 & 255) + (rgb & 255) > 1400 ? INK : "#fff";
}

function colourOfSlice(row, index) {
  const shade = SHADES[row.lane.kind];
  if (!shade) return page.timeline.categories[row.category[index]].colour;
  const label = row.label[index];
  return `hsl(${shade[0] + label % 3 * 9 - 9}, ${shade[1]}%, ${71 + label * 7 % 5 * 3.5}%)`;
}

const hasCause = (row, index) => row.category[index] < page.timeline.cause_count;

// An idle slice and a thread's state are named by both their cause and their place.
function textOnBar(row, index) {
  if (!hasCause(row, index) || row.label[index] === 0) return titleOf({row, index});
  return `${shortName(row.label[index])}: ${page.timeline.categories[row.category[index]].name}`;
}

// A pale seam parts a bar from one that ends where it starts, unless the two are only different
// lines of one function.
function needsSeam(row, index, scale) {
  if (index === 0 || row.start[index] - row.end[index - 1] >= scale.nsPerPixel) return false;
  return !hasCause(row, index) || row.label[index] !== row.label[index - 1];
}

function paintBar(context, row, index, y, scale) {
  const left = Math.max(scale.xOf(row.start[index]), 0);
  const width = Math.min(scale.xOf(row.end[index]), scale.width) - left;
  const colour = colourOfSlice(row, index);
  context.fillStyle = colour;
  context.fillRect(left, y, width, BAR_HEIGHT);
  if (left > 0 && needsSeam(row, index, scale)) {
    context.fillStyle = "rgba(255, 255, 255, 0.75)";
    context.fillRect(Math.round(left), y, Math.min(1, width / 6), BAR_HEIGHT);
  }
  if (width < MIN_LABELLED_WIDTH) return;
  const text = textOnBar(row, index);
  const room = Math.floor((width - 6) / CHARACTER_WIDTH);
  const fitted = text.length > room ? `${text.slice(0, room - 1)}\u2026` : text;
  context.fillStyle = inkOn(colour);
  context.fillText(fitted, left + 4, y + BAR_HEIGHT / 2 + 0.5, width - 6);
}

// Sums the share that each category has of each column.
class Columns {
  constructor(width) {
    this.width = width;
    this.byCategory = [];
    this.isUsed = new Uint8Array(width);
    this.free = new Float32Array(width).fill(1);
  }

  // A bar that ends within a column is blended over it, so the shares must be of the rest.
  leaveRoomFor(left, right) {
    if (left > 0) this.free[Math.floor(left)] -= Math.ceil(left) - left;
    if (right < this.width) this.free[Math.floor(right)] -= right - Math.floor(right);
  }

  add(category, left, right, density) {
    if (!this.byCategory[category]) this.byCategory[category] = new Float32Array(this.width);
    const shares = this.byCategory[category];
    const last = Math.min(Math.floor(right), this.width - 1);
    for (let x = Math.max(Math.floor(left), 0); x <= last; ++x) {
      shares[x] += density * (Math.min(right, x + 1) - Math.max(left, x));
      this.isUsed[x] = 1;
    }
  }

  paint(context, y) {
    const filled = new Float32Array(this.width);
    this.byCategory.forEach((shares, category) => {
      context.fillStyle = page.timeline.categories[category].colour;
      for (let x = 0; x < this.width; ++x) {
        if (shares[x] <= 0) continue;
        const share = Math.min(shares[x] / Math.max(this.free[x], 0.001), 1 - filled[x]);
        filled[x] += share;
        context.fillRect(x, y + BAR_HEIGHT * (1 - filled[x]), 1, BAR_HEIGHT * share);
      }
    });
    context.fillStyle = "#c3cad4";
    for (let x = 0; x < this.width; ++x) {
      if (this.isUsed[x] && filled[x] < 0.1) context.fillRect(x, y + BAR_HEIGHT, 1, 1);
    }
  }
}

let hatching = null;

function hatchingFor(context) {
  if (hatching) return hatching;
  const tile = Object.assign(document.createElement("canvas"), {width: 7, height: 7});
  const tileContext = tile.getContext("2d");
  tileContext.fillStyle = "rgba(150, 160, 175, 0.55)";
  for (let i = 0; i < tile.width; ++i) tileContext.fillRect(i, tile.height - 1 - i, 1, 1);
  hatching = context.createPattern(tile, "repeat");
  return hatching;
}

// `scale` has the time shown, the width in pixels, and xOf(time). Returns whether any slice was too
// thin to be a bar.
function paintRow(context, row, y, scale) {
  const columns = new Columns(scale.width);
  const bars = [];
  let hasThin = false;
  let index = firstEndingAfter(row.end, scale.start - 1);
  for (; index < row.count && row.start[index] <= scale.end; ++index) {
    const left = scale.xOf(row.start[index]);
    const right = scale.xOf(row.end[index]);
    if (row.lane.kind === "marks") {
      context.fillStyle = INK;
      context.fillRect(Math.floor(left), y, 1, BAR_HEIGHT);
    } else if (right - left >= MIN_BAR_WIDTH) {
      bars.push(index);
      columns.leaveRoomFor(left, right);
    } else {
      columns.add(row.category[index], left, right, 1);
      hasThin = true;
    }
  }

  const bins = binsWithin(row, scale);
  for (const {start, end, shares} of bins) {
    for (const [category, ns] of shares) {
      columns.add(category, scale.xOf(start), scale.xOf(end), ns / Math.max(end - start, 1));
    }
  }
  columns.paint(context, y);
  context.beginPath();
  for (const bin of bins.filter(({count}) => count > 0)) {
    const left = Math.max(scale.xOf(bin.start), 0);
    context.rect(left, y, clamp(scale.xOf(bin.end), left, scale.width) - left, BAR_HEIGHT);
  }
  context.fillStyle = hatchingFor(context);
  context.fill();

  for (const bar of bars) paintBar(context, row, bar, y, scale);
  return hasThin;
}
