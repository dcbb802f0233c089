// The panels of counters below the lanes. Each is a uPlot chart that follows the view.
/* global uPlot, page, view, onViewChange, byId, addElement, addKey, onWidthChange, FAINT_INK,
   GRID_COLOUR, formatAmount, formatDuration, ticksInView, clamp */
/* exported showCounters, describeCounters, valueAxis */

const PANEL_HEIGHT = 78;

function valueAxis(size, format) {
  return {
    size,
    space: 24,
    font: "11px system-ui, sans-serif",
    values: (plot, ticks) => ticks.map(format),
    grid: {stroke: GRID_COLOUR, width: 1},
    ticks: {show: false},
    stroke: FAINT_INK,
  };
}

const nsPerValue = (panel) =>
  (page.timeline.end - page.timeline.start) / panel.lines[0].peaks.length;

function lineStyle({colour}) {
  return {
    stroke: colour,
    fill: `${colour}1a`,  // This is the same colour at a tenth of the opacity.
    width: 1.3,
    points: {show: false},
    paths: uPlot.paths.stepped({align: 1}),
  };
}

function addCounterPanel(panel) {
  panel.element = addElement(byId("counters"), "div");
  const heading = addElement(panel.element, "h3", {text: panel.title});
  const cut = panel.left_out > 0 ? `; ${panel.left_out} smaller left out` : "";
  const text = `${panel.unit}, the peak in each ${formatDuration(nsPerValue(panel))}${cut}`;
  addElement(heading, "span", {text, className: "note"});
  for (const line of panel.lines) addKey(heading, line);

  // There is one more edge than there are values, so the last value is repeated.
  const values = panel.lines.map(({peaks}) => [...peaks, peaks.at(-1)]);
  const edges = values[0].map((_, index) => page.timeline.start + index * nsPerValue(panel));
  const timeAxis = {...valueAxis(0, () => ""), splits: () => ticksInView().map(({time}) => time)};
  return new uPlot({
    width: byId("counters").clientWidth,
    height: PANEL_HEIGHT,
    padding: [8, 0, 6, 0],
    legend: {show: false},
    cursor: {show: false},
    scales: {
      x: {time: false},
      y: {range: (plot, low, high) => [Math.min(low ?? 0, 0), high > 0 ? high * 1.05 : 1]},
    },
    axes: [timeAxis, valueAxis(byId("plot").offsetLeft, formatAmount)],
    series: [{}, ...panel.lines.map(lineStyle)],
  }, [edges, ...values], panel.element);
}

function showCounters() {
  const plots = page.timeline.panels.map(addCounterPanel);
  onViewChange(["start", "end"], () => {
    for (const plot of plots) plot.setScale("x", {min: view.start, max: view.end});
  });
  onWidthChange(byId("counters"), (width) => {
    for (const plot of plots) plot.setSize({width, height: PANEL_HEIGHT});
  });
}

// Returns the lines of a tooltip for the panel that holds the element, if any does.
function describeCounters(element, time) {
  const panel = page.timeline.panels.find((each) => each.element.contains(element));
  return (panel?.lines ?? []).map(({name, peaks}) => {
    const index = Math.floor((time - page.timeline.start) / nsPerValue(panel));
    const peak = peaks[clamp(index, 0, peaks.length - 1)];
    return `${name}  ${peak === null ? "no reading" : `${formatAmount(peak)} ${panel.unit}`}`;
  });
}
