// The heat map of rank by step, which stands in for the lanes of a large job. Each column is a GPU.
/* global page, byId, addElement, addButton, addCommand, fitCanvas, onWidthChange, INK, clamp,
   formatDuration, formatPercent, showTooltip, hideTooltip, goToPlace, exportCommand */
/* exported showHeatMap */

const HEAT_HEIGHT = 300;
const MIN_CELL_SIZE = 2;
const MAX_CELL_HEIGHT = 22;
const RANK_LABEL_SPACING = 90;
const PERIOD_LABEL_SPACING = 28;
const NOT_RECORDED_COLOUR = "#d5d9df";
const HEAT_COLOURS = [[255, 250, 222], [250, 189, 92], [214, 84, 48], [92, 18, 62]];
const HEAT_MOVES = {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1]};

// Each returns a time in ns, from a GPU's times in one period.
const HEAT_MEASURES = {
  "not in collectives": ({length, busy, computing}) => length - (busy - computing),
  "computing": ({computing}) => computing,
  "idle": ({busy, length}) => length - busy,
};

const heat = {measure: "", cellWidth: 0, cellHeight: 0, chosen: null};

// A cell is {column, row}. Returns null if the GPU's file does not cover any of that time.
function timesOfCell({column, row}) {
  const gpu = page.heat_map.gpus[column];
  const period = page.heat_map.periods[row];
  const length = Math.min(period.end, gpu.end) - Math.max(period.start, gpu.start);
  return length > 0 ? {length, busy: gpu.busy_ns[row], computing: gpu.computing_ns[row]} : null;
}

function shareOfCell(cell) {
  const times = timesOfCell(cell);
  return times && HEAT_MEASURES[heat.measure](times) / times.length;
}

function heatColour(level) {
  const position = clamp(level, 0, 1) * (HEAT_COLOURS.length - 1);
  const index = Math.min(Math.floor(position), HEAT_COLOURS.length - 2);
  const mixed = HEAT_COLOURS[index].map((value, channel) =>
    Math.round(value + (HEAT_COLOURS[index + 1][channel] - value) * (position - index)));
  return `rgb(${mixed})`;
}

function describeCell(cell) {
  const gpu = page.heat_map.gpus[cell.column];
  const times = timesOfCell(cell);
  const title = `${gpu.name}${gpu.is_straggler ? " (the straggler)" : ""}, ${
    page.heat_map.periods[cell.row].name}`;
  if (!times) return [title, "not recorded"];
  return [title, ...Object.entries(HEAT_MEASURES).map(([name, measure]) =>
    `${name} ${formatDuration(measure(times))} (${formatPercent(measure(times) / times.length)})`)];
}

function showHeatScale(low, high) {
  const scale = byId("heat-scale");
  scale.replaceChildren(`${formatPercent(low)} `);
  Object.assign(addElement(scale, "span").style, {
    display: "inline-block",
    width: "120px",
    height: "10px",
    background: `linear-gradient(to right, ${HEAT_COLOURS.map((rgb) => `rgb(${rgb})`)})`,
  });
  scale.append(` ${formatPercent(high)} of the time. Grey was not recorded.`);
}

function showHeatAxes() {
  const {gpus, periods} = page.heat_map;
  byId("heat-ranks").replaceChildren();
  byId("heat-periods").replaceChildren();
  const columnStride = 2 ** Math.max(Math.ceil(Math.log2(RANK_LABEL_SPACING / heat.cellWidth)), 0);
  for (let column = 0; column + columnStride / 2 <= gpus.length; column += columnStride) {
    const {rank, id} = gpus[column];
    const text = rank === null ? `GPU ${id}` : `rank ${rank}`;
    addElement(byId("heat-ranks"), "span", {text}).style.left = `${column * heat.cellWidth}px`;
  }
  const rowStride = Math.ceil(PERIOD_LABEL_SPACING / heat.cellHeight);
  for (let row = 0; row < periods.length; row += rowStride) {
    const label = addElement(byId("heat-periods"), "span", {text: periods[row].name});
    label.style.top = `${3 + (row + 0.5) * heat.cellHeight}px`;
  }
}

function drawHeatMap() {
  const {gpus, periods} = page.heat_map;
  heat.cellWidth = Math.max((byId("heat-scroller").clientWidth - 6) / gpus.length, MIN_CELL_SIZE);
  heat.cellHeight = clamp(Math.floor(HEAT_HEIGHT / periods.length), MIN_CELL_SIZE, MAX_CELL_HEIGHT);
  const xOf = (column) => Math.round(column * heat.cellWidth);
  const yOf = (row) => row * heat.cellHeight;
  const context = fitCanvas(byId("heat-map"), xOf(gpus.length), yOf(periods.length));
  const shares = periods.map((_, row) => gpus.map((__, column) => shareOfCell({column, row})));
  const known = shares.flat().filter((share) => share !== null);
  const low = known.reduce((a, b) => Math.min(a, b), 1);
  const high = known.reduce((a, b) => Math.max(a, b), 0);
  shares.forEach((line, row) => line.forEach((share, column) => {
    context.fillStyle =
      share === null ? NOT_RECORDED_COLOUR : heatColour((share - low) / (high - low || 1));
    context.fillRect(xOf(column), yOf(row), xOf(column + 1) - xOf(column), heat.cellHeight);
  }));
  const {column, row} = heat.chosen;
  context.strokeStyle = INK;
  context.strokeRect(xOf(column) - 1.5, yOf(row) - 0.5, heat.cellWidth + 3, heat.cellHeight + 1);
  showHeatScale(low, high);
  showHeatAxes();
}

const hasLanes = (gpu) => page.timeline.groups.some((group) => group.title === gpu.name);

function goToChosenCell() {
  const gpu = page.heat_map.gpus[heat.chosen.column];
  const period = page.heat_map.periods[heat.chosen.row];
  if (hasLanes(gpu)) goToPlace({...period, group: gpu.name, kind: "work"});
}

// A GPU that has no lanes here can be exported alone.
function chooseCell(cell) {
  heat.chosen = cell;
  const gpu = page.heat_map.gpus[cell.column];
  const [title, ...times] = describeCell(cell);
  const choice = byId("heat-choice");
  choice.replaceChildren();
  addElement(choice, "b", {text: title});
  choice.append(`: ${times.join(", ")}. `);
  if (hasLanes(gpu)) {
    addButton(choice, "Show it on the timeline", goToChosenCell);
  } else {
    choice.append("This page has no lanes for it. To see them:");
    addCommand(choice, gpu.file ? `${page.command} -i${gpu.file} -o rank.html` :
      exportCommand(page.heat_map.periods[cell.row], ` --gpu=${gpu.id}`));
  }
  drawHeatMap();
}

function cellNear(column, row) {
  const {gpus, periods} = page.heat_map;
  return {column: clamp(column, 0, gpus.length - 1), row: clamp(row, 0, periods.length - 1)};
}

function followHeatInput(canvas) {
  const cellAt = ({offsetX, offsetY}) =>
    cellNear(Math.floor(offsetX / heat.cellWidth), Math.floor(offsetY / heat.cellHeight));
  canvas.addEventListener("mousemove", (event) => showTooltip(describeCell(cellAt(event)), event));
  canvas.addEventListener("mouseleave", hideTooltip);
  canvas.addEventListener("click", (event) => chooseCell(cellAt(event)));
  canvas.addEventListener("dblclick", goToChosenCell);
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Enter") return goToChosenCell();
    const move = HEAT_MOVES[event.key];
    if (!move) return;
    event.preventDefault();
    chooseCell(cellNear(heat.chosen.column + move[0], heat.chosen.row + move[1]));
  });
}

function showHeatMap() {
  byId("ranks").hidden = !page.heat_map;
  if (!page.heat_map) return;
  const {gpus, periods, has_steps: hasSteps} = page.heat_map;
  byId("heat-title").textContent = `Rank by ${hasSteps ? "step" : "time"}`;

  // The others wait for a slow rank in collectives. So whatever slows it, it is the least in those.
  const communicates =
    gpus.some((gpu) => gpu.busy_ns.some((ns, row) => ns > gpu.computing_ns[row]));
  const select = byId("heat-measure");
  for (const text of Object.keys(HEAT_MEASURES)) addElement(select, "option", {text});
  heat.measure = select.value = communicates ? "not in collectives" : "idle";
  select.addEventListener("change", () => {
    heat.measure = select.value;
    drawHeatMap();
  });

  chooseCell(cellNear(gpus.findIndex((gpu) => gpu.is_straggler), Math.floor(periods.length / 2)));
  followHeatInput(byId("heat-map"));
  onWidthChange(byId("heat-scroller"), drawHeatMap);
}
