// Lays out the timeline, and keeps it drawn. The names of groups and lanes are elements. The rows
// are on one canvas, which stays in place while the names scroll, so only those in view are drawn.
/* global page, view, changeView, onViewChange, isOpen, toggledFor, byId, addElement, addButton,
   addKey, addCommand, fitCanvas, onWidthChange, GRID_COLOUR, ROW_HEIGHT, paintRow, paintHighlights,
   paintSelection, paintArrow, paintDrag, launchedWorkOf, launchOf, binsWithin, timeTicks, counted,
   formatDuration, exportCommand, zoomBy, showAll, showCounters, ROWS_OF_CLOSED_LANE */
/* exported showTimeline, timeScale, ticksInView, rowAt, openRows, showDrag */

const TICK_SPACING = 110;
const TICK_LABEL_WIDTH = 50;
const BUTTON_ZOOM_FACTOR = 2;

// These hold the top of each open row and of each heading, from the top of the lanes.
const rowTops = new Map();
const groupTops = new Map();
let arrowTarget = null;  // The work whose launch is drawn.
let draggedTime = null;

const openRows = () => [...rowTops.keys()];

function timeScale() {
  const {start, end} = view;
  const width = Math.max(byId("plot").clientWidth, 1);
  const nsPerPixel = (end - start) / width;
  return {start, end, width, nsPerPixel, xOf: (time) => (time - start) / nsPerPixel};
}

const ticksInView = () => timeTicks(view.start, view.end, timeScale().width / TICK_SPACING);

// Returns the row at this height in the window, or null.
function rowAt(clientY) {
  const y = clientY - byId("lanes").getBoundingClientRect().top;
  for (const [row, top] of rowTops) {
    if (y >= top && y < top + ROW_HEIGHT) return row;
  }
  return null;
}

const toggle = (part) => changeView({toggled: toggledFor([part], !isOpen(part))});

const shownRowsOf = (lane) => isOpen(lane) ? lane.rows : lane.rows.slice(0, ROWS_OF_CLOSED_LANE);

function addLane(lane) {
  lane.element = addElement(byId("lane-names"), "div", {text: lane.name, className: "lane"});
  lane.element.title = lane.name;
  if (lane.rows.length > ROWS_OF_CLOSED_LANE) {
    lane.button = addButton(lane.element, "", () => toggle(lane));
  }
}

function addGroup(group) {
  group.heading = addElement(byId("lane-names"), "div", {className: "group"});
  group.button = addButton(group.heading, group.title, () => toggle(group), "");
  const cuts = group.lanes.filter((lane) => lane.left_out > 0)
    .map((lane) => `${lane.name}: ${counted(lane.left_out, "deeper slice")} left out`);
  const notes = [group.note, ...cuts].filter(Boolean);
  addElement(group.heading, "span", {text: notes.join("; "), className: "note"});
  group.lanes.forEach(addLane);
}

function sizeLane(lane) {
  lane.element.hidden = !isOpen(lane.group);
  lane.element.style.height = `${shownRowsOf(lane).length * ROW_HEIGHT}px`;
  if (!lane.button) return;
  const rows = counted(lane.rows.length - ROWS_OF_CLOSED_LANE, "deeper row");
  lane.button.textContent = `${isOpen(lane) ? "hide" : "show"} ${rows}`;
}

function layOutLanes() {
  for (const group of page.timeline.groups) {
    group.button.setAttribute("aria-expanded", isOpen(group));
    group.lanes.forEach(sizeLane);
  }
  rowTops.clear();
  for (const group of page.timeline.groups) {
    groupTops.set(group, group.heading.offsetTop);
    for (const lane of isOpen(group) ? group.lanes : []) {
      const top = lane.element.offsetTop;
      shownRowsOf(lane).forEach((row, depth) => rowTops.set(row, top + depth * ROW_HEIGHT));
    }
  }
}

// Scrolls as little as it takes to show the selection, and the work that belongs with it.
function revealSelection() {
  const scroller = byId("scroller");
  const launch = arrowTarget && launchOf(arrowTarget);
  for (const slice of [launch?.call, arrowTarget, view.selected]) {
    const top = rowTops.get(slice?.row);
    if (top === undefined) continue;
    const least = top + ROW_HEIGHT - scroller.clientHeight;
    if (scroller.scrollTop < least) scroller.scrollTop = least + ROW_HEIGHT;
    if (scroller.scrollTop > top) scroller.scrollTop = top - 2 * ROW_HEIGHT;
  }
}

function showAxis(ticks, scale) {
  byId("shown").textContent = `Showing ${formatDuration(scale.end - scale.start)}`;
  Object.assign(byId("axis").dataset, {start: scale.start, end: scale.end});
  byId("ticks").replaceChildren();
  byId("ticks").style.width = `${scale.width}px`;
  for (const {time, label} of ticks) {
    if (scale.xOf(time) > scale.width - TICK_LABEL_WIDTH) break;
    const tick = addElement(byId("ticks"), "span", {text: label});
    tick.style.left = `${Math.floor(scale.xOf(time))}px`;
  }
}

// Says whether what is in view is binned, and how to see it whole. It is rebuilt only if that has
// changed, so that its button can keep the focus.
function showBinnedNotice(hasThin) {
  let count = 0;
  for (const row of rowTops.keys()) {
    for (const bin of binsWithin(row, view)) count += bin.count;
  }
  const notice = byId("binned");
  const key = count > 0 ? `${count} ${view.start} ${view.end}` : String(hasThin);
  if (notice.dataset.key === key) return;
  notice.dataset.key = key;
  if (count > 0) {
    notice.textContent = `The hatched stretches are binned: the page has the true shares of their ${
      counted(count, "slice")}, but not the slices. Zoom to a part, and export that:`;
    addCommand(notice, exportCommand(view));
  } else {
    const text = "Slices too thin to draw are binned by pixel: a colour's height is its true " +
      "share of the time. Zoom in to see each one.";
    notice.textContent = hasThin ? text : "";
  }
}

function drawTimeline() {
  const scale = timeScale();
  const canvas = byId("canvas");
  const lanes = byId("lanes");
  const height = Math.min(lanes.clientHeight, byId("scroller").clientHeight);
  const context = fitCanvas(canvas, scale.width, height);
  const scrolled = canvas.getBoundingClientRect().top - lanes.getBoundingClientRect().top;
  const layout = {
    height,
    yOfRow: (row) => rowTops.has(row) ? rowTops.get(row) - scrolled : null,
    yOfGroup: (group) => groupTops.get(group) - scrolled,
  };

  const ticks = ticksInView();
  context.fillStyle = GRID_COLOUR;
  for (const {time} of ticks) context.fillRect(Math.floor(scale.xOf(time)), 0, 1, height);
  for (const group of page.timeline.groups) {
    context.clearRect(0, layout.yOfGroup(group), scale.width, group.heading.offsetHeight);
  }

  context.font = "11px system-ui, sans-serif";
  context.textBaseline = "middle";
  const placed = openRows().map((row) => ({row, y: layout.yOfRow(row)}))
    .filter(({y}) => y > -ROW_HEIGHT && y < height);
  const hasThin = placed.map(({row, y}) => paintRow(context, row, y, scale)).includes(true);
  paintHighlights(context, placed, scale);
  if (view.selected) paintSelection(context, layout, scale);
  if (arrowTarget) paintArrow(context, arrowTarget, layout, scale);
  if (draggedTime) paintDrag(context, draggedTime, layout, scale);
  showAxis(ticks, scale);
  showBinnedNotice(hasThin);
}

// Tints the time over which the mouse is being dragged. Null ends that.
function showDrag(time) {
  draggedTime = time;
  drawTimeline();
}

function connectToolbar() {
  byId("zoom-in").addEventListener("click", () => zoomBy(1 / BUTTON_ZOOM_FACTOR));
  byId("zoom-out").addEventListener("click", () => zoomBy(BUTTON_ZOOM_FACTOR));
  byId("show-all").addEventListener("click", showAll);
  const checkbox = byId("show-path");
  checkbox.disabled = !page.rows.some((row) => row.lane.kind === "path");
  // The path and what was found are set off in the same way, so only one is shown at a time.
  checkbox.addEventListener("change", () => changeView({showsPath: checkbox.checked, query: ""}));
  onViewChange(["showsPath"], () => { checkbox.checked = view.showsPath; });
}

function showLegend() {
  const {legend, categories, cause_count: causeCount} = page.timeline;
  const addLine = (title, ids) => {
    if (ids.length === 0) return;
    const line = addElement(byId("legend"), "div");
    addElement(line, "b", {text: `${title} `, className: "note"});
    for (const id of ids) addKey(line, categories[id]);
  };
  const hasStates = page.rows.some((row) => row.lane.kind === "states");
  addLine("Work:", legend.filter((id) => id >= causeCount));
  addLine(hasStates ? "Idle, or a thread's state:" : "Idle:",
    legend.filter((id) => id < causeCount));
}

function showTimeline() {
  const {groups, panels, notes} = page.timeline;
  byId("timeline").hidden = groups.length === 0 && panels.length === 0;
  showLegend();
  for (const text of notes) addElement(byId("cuts"), "p", {text});
  groups.forEach(addGroup);
  showCounters();
  connectToolbar();

  onViewChange(["toggled"], layOutLanes);
  onViewChange(["selected"], () => {
    arrowTarget = view.selected && launchedWorkOf(view.selected);
    revealSelection();
  });
  onViewChange(Object.keys(view).filter((field) => field !== "filter"), drawTimeline);
  byId("scroller").addEventListener("scroll", drawTimeline);
  addEventListener("resize", drawTimeline);
  onWidthChange(byId("plot"), drawTimeline);
}
