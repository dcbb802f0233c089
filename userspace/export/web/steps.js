// The chart of step times, in which each step leads to its place on the timeline.
/* global uPlot, page, byId, addElement, addButton, addKey, onWidthChange, valueAxis, INK, counted,
   formatCount, formatDuration, formatPercent, withMicroSign, showTooltip, hideTooltip, goToPlace */
/* exported showSteps, goToStep */

const STEP_CHART_HEIGHT = 190;
const STEP_AXIS_WIDTH = 58;
const LISTED_SLOW_STEPS = 3;
const BUSY_COLOUR = "#1f4e8c";

let steps = [];

// Returns whether the page has such a step.
function goToStep(number) {
  const step = steps.find((each) => each.number === number);
  if (step) goToPlace({start: step.start, end: step.start + step.ns, kind: "steps"});
  return step !== undefined;
}

function describeStep({number, ns, busyNs, excess}) {
  return [
    `Step ${number}: ${formatDuration(ns)}, GPU busy ${formatPercent(busyNs / Math.max(ns, 1))}`,
    ...(excess ? [withMicroSign(excess)] : []),
  ];
}

function drawMedian(plot) {
  const {ctx, bbox} = plot;
  const y = Math.round(plot.valToPos(page.summary.steps.median_ns, "y", true));
  ctx.save();
  ctx.strokeStyle = INK;
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([4 * devicePixelRatio, 3 * devicePixelRatio]);
  ctx.beginPath();
  ctx.moveTo(bbox.left, y);
  ctx.lineTo(bbox.left + bbox.width, y);
  ctx.stroke();
  ctx.restore();
}

// Each kind of step is a series of bars, and the GPU's busy time is drawn over them. A slow step
// also has a dot, because among thousands its bar is too thin to see.
function addStepChart(categories, slowSteps, top) {
  const bars = (colour, width = 1) => ({
    fill: colour,
    width: 0,
    points: {show: false},
    paths: uPlot.paths.bars({size: steps.length > 200 ? [1] : [0.8 * width, 48 * width]}),
  });
  const isSlow = new Set(slowSteps);
  const slowColour = page.timeline.categories[slowSteps[0]?.category]?.colour;
  const dots = {paths: () => null, points: {show: true, size: 8, fill: slowColour, stroke: "#fff"}};
  const lengthsIf = (passes) => steps.map((step) => passes(step) ? step.ns : null);
  const numberAxis = {...valueAxis(24, formatCount), space: 50, grid: {show: false}};
  numberAxis.incrs = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((n) => [n, 2 * n, 5 * n]);
  return new uPlot({
    width: byId("step-chart").clientWidth,
    height: STEP_CHART_HEIGHT,
    padding: [8, 8, 0, 0],
    legend: {show: false},
    cursor: {x: false, y: false, points: {show: false}, drag: {x: false}},
    scales: {x: {time: false, range: [-0.6, steps.at(-1).number + 0.6]}, y: {range: [0, top]}},
    axes: [numberAxis, valueAxis(STEP_AXIS_WIDTH, (ns) => ns ? formatDuration(ns) : "0")],
    series: [
      {},
      ...categories.map((id) => bars(page.timeline.categories[id].colour)),
      bars(BUSY_COLOUR, 0.5),
      dots,
    ],
    hooks: {draw: [drawMedian]},
  }, [
    steps.map((step) => step.number),
    ...categories.map((id) => lengthsIf((step) => step.category === id)),
    steps.map((step) => step.busyNs),
    lengthsIf((step) => isSlow.has(step)),
  ], byId("step-chart"));
}

// Of the steps that share a few pixels, the pointer means the longest.
function followStepPointer(plot) {
  const stepAt = (event) => {
    const x = event.clientX - plot.over.getBoundingClientRect().left;
    const [first, last] = [x - 3, x + 3].map((edge) => Math.round(plot.posToVal(edge, "x")));
    const near = steps.filter(({number}) => number >= first && number <= last);
    return near.reduce((a, b) => b.ns > a.ns ? b : a, near[0]);
  };
  plot.over.addEventListener("mousemove", (event) => {
    const step = stepAt(event);
    showTooltip(step ? describeStep(step) : [], event);
  });
  plot.over.addEventListener("mouseleave", hideTooltip);
  plot.over.addEventListener("pointerup", (event) => {
    hideTooltip();
    if (event.button === 0) goToStep(stepAt(event)?.number);
  });
}

function listSlowSteps(slowSteps) {
  for (const {number, ns, excess} of slowSteps.slice(0, LISTED_SLOW_STEPS)) {
    const line = addElement(byId("slow-steps"), "p");
    addButton(line, `Step ${number}`, () => goToStep(number));
    line.append(` took ${formatDuration(ns)}${excess ? `: ${withMicroSign(excess)}` : ""}`);
  }
}

function connectStepField() {
  const field = byId("step-number");
  field.max = steps.at(-1).number;
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !goToStep(field.valueAsNumber)) field.reportValidity();
  });
}

function showSteps() {
  const {list, count, median_ns: medianNs, usual_category: usual, warm_up_category: warmUp} =
    page.summary.steps;
  steps = list.map(([number, start, ns, busyNs, category, excess]) =>
    ({number, start, ns, busyNs, category, excess}));
  byId("steps").hidden = steps.length < 2;
  if (steps.length < 2) return;

  const categories = [...new Set(steps.map((step) => step.category))].sort((a, b) => a - b);
  for (const id of categories) addKey(byId("step-legend"), page.timeline.categories[id]);
  addKey(byId("step-legend"), {name: "GPU busy", colour: BUSY_COLOUR});
  const slowSteps = steps.filter(({category}) => category !== usual && category !== warmUp)
    .sort((a, b) => b.ns - a.ns);
  listSlowSteps(slowSteps);

  // A long warm-up would flatten all the other steps, so it may run off the top.
  const longestOf = (some) => some.reduce((ns, step) => Math.max(ns, step.ns), 1);
  const top = 1.12 * longestOf(steps.filter((step) => step.category !== warmUp));
  const cut = steps.filter((step) => step.ns > top);
  const notes = [`The dashed line is the median, ${formatDuration(medianNs)}.`];
  if (slowSteps.length > LISTED_SLOW_STEPS) {
    notes.push(`${formatCount(slowSteps.length)} steps are slow.`);
  }
  if (cut.length > 0) {
    const ns = longestOf(cut);
    notes.push(`The top cuts off ${counted(cut.length, "step")} of up to ${formatDuration(ns)}.`);
  }
  if (steps.length < count) notes.push(`${counted(count - steps.length, "later step")} left out.`);
  byId("step-note").textContent = notes.join(" ");

  const plot = addStepChart(categories, slowSteps, top);
  followStepPointer(plot);
  connectStepField();
  onWidthChange(byId("step-chart"), (width) => plot.setSize({width, height: STEP_CHART_HEIGHT}));
}
