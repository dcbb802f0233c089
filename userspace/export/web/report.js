// Draws the report from the JSON that export/html.cpp puts in the page.
//
// A name from the recording may hold anything, so it reaches the page only as textContent or as
// text on a canvas, and never as markup.
/* global uPlot, d3, flamegraph */
(() => {
  "use strict";

  const data = JSON.parse(document.getElementById("data").textContent);
  const report = data.report;

  // Lengths are in CSS pixels.
  const PLOT_LEFT = 110;  // The names of lanes and the values of lines go left of this.
  const LANE_HEIGHT = 26;
  const BAR_HEIGHT = LANE_HEIGHT - 3;
  const LINE_PANEL_HEIGHT = 76;
  const SECTION_PADDING = 20;  // This must match report.css.
  const MIN_LABELLED_BAR_WIDTH = 40;
  const LABEL_CHARACTER_WIDTH = 6.6;

  const INK = "#1b2430";
  const FAINT_INK = "#66717f";
  const GRID = {stroke: "#e3e7ec", width: 1};
  const BUSY_COLOUR = "#1f4e8c";
  const KERNEL_FRAME_COLOUR = "#8fbcea";

  const MIN_LABELLED_SHARE = 0.08;
  const MAX_TOOLTIP_BARS = 8;
  const MAX_IDLE_ROWS = 1000;
  const MIN_SHOWN_SECONDS = 1e-7;
  const WHEEL_ZOOM_FACTOR = 1.4;
  const WHEEL_PAN_SHARE = 1 / 8;

  // Elements

  const byId = (id) => document.getElementById(id);
  const innerWidthOf = (section) => section.clientWidth - 2 * SECTION_PADDING;

  function addElement(parent, tag, {text, className} = {}) {
    const element = parent.appendChild(document.createElement(tag));
    if (text !== undefined) element.textContent = text;
    if (className) element.className = className;
    return element;
  }

  function addSection(title) {
    const section = addElement(document.querySelector("main"), "section");
    section.id = title.toLowerCase().replaceAll(" ", "-");
    addElement(section, "h2", {text: title});
    return section;
  }

  // Numbers, names and colours

  // Each of the units is a thousand times the one before it.
  function withUnit(value, units) {
    if (value === null || value === undefined) return "-";
    let unit = 0;
    for (; Math.abs(value) >= 1000 && unit < units.length - 1; ++unit) value /= 1000;
    const rounded = value >= 1000 ? Math.round(value) : Number(value.toPrecision(3));
    return `${rounded} ${units[unit]}`.trim();
  }
  const duration = (ns) => withUnit(ns, ["ns", "\u00b5s", "ms", "s"]);
  const amount = (value) => withUnit(value, ["", "k", "M", "G", "T", "P"]);
  const bytes = (value) => withUnit(value, ["B", "kB", "MB", "GB", "TB"]);
  const count = (value) => value?.toLocaleString("en") ?? "-";
  const percent = (share) => `${(100 * share).toFixed(1)} %`;

  const hasManyHosts = new Set(report.devices.map((device) => device.host)).size > 1;
  const deviceName = (device) => `GPU ${device.id}${hasManyHosts ? ` of ${device.host}` : ""}`;

  const toCssColour = (rgb) => `#${rgb.toString(16).padStart(6, "0")}`;
  const fromCssColour = (colour) => parseInt(colour.slice(1), 16);

  // Returns dark ink for a light background, and white for a dark one. The weights are roughly how
  // bright each primary looks.
  function inkOn(rgb) {
    const brightness = 3 * (rgb >> 16) + 6 * (rgb >> 8 & 255) + (rgb & 255);
    return brightness > 1400 ? INK : "#fff";
  }

  // The header

  // Adds one bar that divides the device's time between being busy and each cause of being idle.
  function addShareBar(device) {
    const row = addElement(byId("shares"), "div", {className: "share"});
    addElement(row, "b", {text: deviceName(device)});
    for (const {cause, ns} of [{cause: "busy", ns: device.busy_ns}, ...device.idle]) {
      const share = ns / device.span_ns;
      const colour = data.causes[cause] ?? BUSY_COLOUR;
      const text = share > MIN_LABELLED_SHARE ? `${cause} ${Math.round(100 * share)} %` : "";
      const part = addElement(row, "span", {text});
      part.title = `${cause}: ${duration(ns)}, ${percent(share)}`;
      part.style.flex = `${share} 1 0`;
      part.style.background = colour;
      part.style.color = inkOn(fromCssColour(colour));
    }
  }

  function showHeader() {
    document.title = data.file;
    byId("title").textContent = data.file;
    for (const text of report.findings) addElement(byId("findings"), "p", {text});
    if (report.simulated) addElement(byId("warnings"), "p", {text: "Counters are simulated."});
    for (const warning of report.warnings) {
      addElement(byId("warnings"), "p", {text: `Warning: ${warning}`});
    }
    if (report.devices.length < data.gpu_count) {
      const text = `Bars and tables show ${report.devices.length} of the ${data.gpu_count} GPUs: ` +
        "the least busy, the median, the busiest and any straggler's. Flame graphs cover them all.";
      addElement(byId("shares"), "p", {text});
    }
    for (const device of report.devices) addShareBar(device);
  }

  // The timeline
  //
  // Each panel is one uPlot chart. uPlot draws the axes and the lines, and drawLanes() draws the
  // bars. The time axis is in seconds, while a bar is [start in ns, length in ns, label, colour].
  // In a binned lane, a bar also has [bottom, top] as fractions of the lane's height.

  const plots = [];

  // Shows the same time in every panel, and keeps that time within the recording.
  function zoomTo(start, end) {
    const length = Math.min(Math.max(end - start, MIN_SHOWN_SECONDS), data.seconds);
    const min = Math.min(Math.max(start, 0), data.seconds - length);
    for (const plot of plots) plot.setScale("x", {min, max: min + length});
    byId("shown").textContent = `Showing ${duration(length * 1e9)} from ${duration(min * 1e9)}.`;
  }

  const showAll = () => zoomTo(0, data.seconds);

  // The canvas counts device pixels, so each length is multiplied by devicePixelRatio.
  function drawLane(plot, lane, y) {
    const {ctx, bbox} = plot;
    const {min, max} = plot.scales.x;
    const ratio = devicePixelRatio;
    const height = BAR_HEIGHT * ratio;
    const xOf = (ns) => {
      const share = Math.min(Math.max((ns / 1e9 - min) / (max - min), 0), 1);
      return Math.round(bbox.left + share * bbox.width);
    };

    ctx.fillStyle = FAINT_INK;
    ctx.textAlign = "right";
    ctx.fillText(lane.name, bbox.left - 8 * ratio, y + height / 2, (PLOT_LEFT - 10) * ratio);

    ctx.textAlign = "left";
    for (const [start, length, label, colour, bottom = 0, top = 1] of lane.bars) {
      if (start > max * 1e9 || start + length < min * 1e9) continue;
      const x = xOf(start);
      const width = Math.max(xOf(start + length) - x, 1);
      ctx.fillStyle = toCssColour(colour);
      ctx.fillRect(x, y + height * (1 - top), width, height * (top - bottom));

      if (lane.binned || width < MIN_LABELLED_BAR_WIDTH * ratio) continue;
      const text = data.labels[label];
      const room = Math.floor(width / ratio / LABEL_CHARACTER_WIDTH) - 1;
      const fitted = text.length > room ? `${text.slice(0, room - 1)}\u2026` : text;
      ctx.fillStyle = inkOn(colour);
      ctx.fillText(fitted, x + 3 * ratio, y + height / 2);
    }
  }

  function drawLanes(plot, lanes) {
    plot.ctx.save();
    plot.ctx.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
    plot.ctx.textBaseline = "middle";
    lanes.forEach((lane, index) => {
      drawLane(plot, lane, plot.bbox.top + index * LANE_HEIGHT * devicePixelRatio);
    });
    plot.ctx.restore();
  }

  // Describes the bars at a time. A bar may be thinner than a pixel, so if there is none at that
  // very time, it takes those that lie within one pixel of it.
  function describeBars(lane, ns, nsPerPixel) {
    const barsWithin = (margin) =>
      lane.bars.filter(([start, length]) => start - margin <= ns && ns <= start + length + margin);
    const exact = barsWithin(0);
    const bars = exact.length > 0 ? exact : barsWithin(nsPerPixel);
    return bars.slice(0, MAX_TOOLTIP_BARS).map(([, length, label, , bottom, top]) =>
      `${data.labels[label]}  ${lane.binned ? percent(top - bottom) : duration(length)}`);
  }

  function describeLines(panel, seconds) {
    const bin = Math.floor(seconds / data.seconds * data.bins);
    return panel.lines.map((line) => `${line.name}  ${amount(line.peaks[bin])} ${panel.unit}`);
  }

  function showTooltip(plot, panel, event) {
    const seconds = plot.posToVal(event.offsetX, "x");
    const nsPerPixel = (plot.posToVal(event.offsetX + 1, "x") - seconds) * 1e9;
    const lane = panel.lanes[Math.floor(event.offsetY / LANE_HEIGHT)];
    const lines =
      lane ? describeBars(lane, seconds * 1e9, nsPerPixel) : describeLines(panel, seconds);
    const tip = byId("tip");
    tip.textContent = lines.join("\n");
    tip.hidden = tip.textContent === "";
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  }

  // With Shift the wheel pans, and with Ctrl it zooms around the pointer. Alone it scrolls the page.
  function onWheel(plot, event) {
    if (!event.ctrlKey && !event.shiftKey) return;
    event.preventDefault();
    const {min, max} = plot.scales.x;
    const direction = Math.sign(event.deltaY || event.deltaX);
    if (event.shiftKey) {
      const shift = direction * (max - min) * WHEEL_PAN_SHARE;
      zoomTo(min + shift, max + shift);
    } else {
      const pointer = plot.posToVal(event.offsetX, "x");
      const factor = WHEEL_ZOOM_FACTOR ** direction;
      zoomTo(pointer - (pointer - min) * factor, pointer + (max - pointer) * factor);
    }
  }

  // A drag of only a pixel or two is taken to be a click.
  function onDragEnd(plot) {
    const {left, width} = plot.select;
    if (width > 2) zoomTo(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
    plot.setSelect({width: 0, height: 0}, false);
  }

  function followMouse(plot, panel) {
    plot.over.addEventListener("mousemove", (event) => showTooltip(plot, panel, event));
    plot.over.addEventListener("mouseleave", () => { byId("tip").hidden = true; });
    plot.over.addEventListener("dblclick", showAll);
    plot.over.addEventListener("wheel", (event) => onWheel(plot, event), {passive: false});
  }

  // Ticks may be 1, 2 or 5 times a power of ten seconds apart, from 10 ns up to some days.
  function tickSteps() {
    const steps = [];
    for (let exponent = -8; exponent <= 5; ++exponent) {
      for (const factor of [1, 2, 5]) steps.push(Number(`${factor}e${exponent}`));
    }
    return steps;
  }

  // Every panel has the grid of the time axis, but only the last has its labels.
  function timeAxis(hasLabels) {
    const labelsOf = (plot, ticks, axis, space, step) => {
      const decimals = Math.max(0, -Math.floor(Math.log10(step)));
      return ticks.map((tick) => hasLabels ? `${tick.toFixed(decimals)} s` : "");
    };
    return {
      size: hasLabels ? 30 : 4,
      space: 90,
      incrs: tickSteps(),
      values: labelsOf,
      grid: GRID,
      ticks: {show: false},
      stroke: FAINT_INK,
    };
  }

  // A panel of lanes has a blank value axis, which leaves room for the names of the lanes.
  function valueAxis(hasLines) {
    return {
      size: PLOT_LEFT,
      space: 24,
      values: (plot, ticks) => ticks.map((tick) => hasLines ? amount(tick) : ""),
      grid: hasLines ? GRID : {show: false},
      ticks: {show: false},
      stroke: FAINT_INK,
    };
  }

  function lineStyle(colour) {
    return {
      stroke: colour,
      fill: `${colour}1a`,  // This is the same colour at a tenth of the opacity.
      width: 1.3,
      points: {show: false},
      paths: uPlot.paths.stepped({align: 1}),
    };
  }

  function addPanelHeading(section, panel) {
    const heading = addElement(section, "h3", {text: panel.title});
    if (panel.unit) addElement(heading, "span", {text: panel.unit});
    const legend = [...panel.legend, ...panel.lines.map((line) => [line.name, line.colour])];
    for (const [name, colour] of legend) {
      const key = addElement(heading, "span", {className: "key"});
      addElement(key, "i").style.background = colour;
      key.append(name);
    }
  }

  function addPlot(section, panel, binEdges) {
    const hasLines = panel.lines.length > 0;
    // uPlot needs at least one series, so a panel of lanes gets one that has no values.
    const lines = hasLines ? panel.lines : [{colour: "#ffffff", peaks: Array(data.bins).fill(null)}];
    // There is one more edge than there are bins, so the last value is repeated.
    const values = lines.map((line) => [...line.peaks, line.peaks.at(-1)]);
    const xAxis = timeAxis(panel === data.panels.at(-1));
    const topPadding = 8;
    const plotHeight = hasLines ? LINE_PANEL_HEIGHT : LANE_HEIGHT * panel.lanes.length;
    const options = {
      width: innerWidthOf(section),
      height: topPadding + plotHeight + xAxis.size,
      padding: [topPadding, 24, 0, 0],
      legend: {show: false},
      // uPlot's own zooming is turned off, because zoomTo() must move all the panels together.
      cursor: {
        y: false,
        points: {show: false},
        drag: {setScale: false},
        bind: {dblclick: () => null},
        sync: {key: "time", filters: {pub: (type) => type === "mousemove"}},
      },
      scales: {
        x: {time: false},
        y: {range: (plot, low, high) => [Math.min(low ?? 0, 0), high > 0 ? high * 1.05 : 1]},
      },
      axes: [xAxis, valueAxis(hasLines)],
      series: [{}, ...lines.map((line) => lineStyle(line.colour))],
      hooks: {draw: [(plot) => drawLanes(plot, panel.lanes)], setSelect: [onDragEnd]},
    };
    return new uPlot(options, [binEdges, ...values], section);
  }

  function showTimeline() {
    const section = byId("timeline");
    section.hidden = data.panels.length === 0;
    const binEdges = Array.from({length: data.bins + 1}, (_, bin) => bin * data.seconds / data.bins);
    for (const panel of data.panels) {
      addPanelHeading(section, panel);
      const plot = addPlot(section, panel, binEdges);
      followMouse(plot, panel);
      plots.push(plot);
    }
    byId("reset").addEventListener("click", showAll);
    addEventListener("resize", () => {
      for (const plot of plots) plot.setSize({width: innerWidthOf(section), height: plot.height});
    });
    showAll();
  }

  // Tables

  // `source` is the key of the value in each item, or a function that gets it from the item.
  const getterOf = (source) => typeof source === "string" ? (item) => item[source] : source;

  const numberColumn = (title, source, format) => ({
    title,
    valueIn: getterOf(source),
    format,
    compare: (a, b) => (a ?? -1) - (b ?? -1),
    isText: false,
  });

  const textColumn = (title, source) => ({
    title,
    valueIn: getterOf(source),
    format: (text) => text,
    compare: (a, b) => String(a).localeCompare(b, "en", {numeric: true}),
    isText: true,
  });

  // A counter's mean and max are rates, so their unit is that of its total per second.
  function counterColumn(key) {
    const format = (value, {kind, unit}) => {
      if (value === null) return "-";
      const text = unit === "bytes" ? bytes(value) : `${amount(value)} ${unit}`.trim();
      return kind === "counter" && key !== "total" ? `${text}/s` : text;
    };
    return numberColumn(key, key, format);
  }

  function showTable(title, items, columns) {
    if (items.length === 0) return;
    const table = addElement(addElement(addSection(title), "div", {className: "scroll"}), "table");
    const header = addElement(addElement(table, "thead"), "tr");
    const body = addElement(table, "tbody");
    const addCell = (row, tag, column, text) =>
      addElement(row, tag, {text, className: column.isText ? "text" : ""});

    const rows = items.map((item) => {
      const element = addElement(body, "tr");
      for (const column of columns) {
        addCell(element, "td", column, column.format(column.valueIn(item), item));
      }
      return {element, item};
    });

    // The first click on a title sorts text from A to Z, and numbers with the largest first. Each
    // further click reverses the order.
    function sortBy(column, titleCell) {
      const ascending = titleCell.ariaSort ? titleCell.ariaSort === "descending" : column.isText;
      for (const cell of header.children) cell.ariaSort = null;
      titleCell.ariaSort = ascending ? "ascending" : "descending";
      const sign = ascending ? 1 : -1;
      rows.sort((a, b) => sign * column.compare(column.valueIn(a.item), column.valueIn(b.item)));
      body.append(...rows.map((row) => row.element));
    }

    for (const column of columns) {
      const titleCell = addCell(header, "th", column, column.title);
      titleCell.addEventListener("click", () => sortBy(column, titleCell));
    }
  }

  // Flame graphs

  // Each stack is [weight in ns, ...frames], and each frame is an index into `names`.
  function flameTree({names, stacks}) {
    const root = {name: "all", value: 0, children: []};
    for (const [ns, ...frames] of stacks) {
      let node = root;
      node.value += ns;
      for (const id of frames) {
        let child = node.children.find((candidate) => candidate.id === id);
        if (!child) {
          child = {id, name: names[id], value: 0, children: []};
          node.children.push(child);
        }
        node = child;
        node.value += ns;
      }
    }
    return root;
  }

  // leafColourOf(name) colours the innermost frames. The others get one of three shades of grey.
  function showFlameGraph(title, flame, leafColourOf) {
    if (flame.stacks.length === 0) return;
    const root = flameTree(flame);
    const labelOf = ({data: node}) =>
      `${node.name}  ${duration(node.value)}, ${percent(node.value / root.value)}`;
    const colourOf = ({data: node}) => {
      const grey = `hsl(215, 22%, ${84 + (node.id ?? 0) % 3 * 3}%)`;
      return node.children.length === 0 ? leafColourOf(node.name) ?? grey : grey;
    };
    const section = addSection(title);
    addElement(section.firstChild, "small", {text: "Click a frame to zoom."});
    const graph = flamegraph()
      .width(innerWidthOf(section))
      .minFrameSize(1)
      .transitionDuration(0)
      .sort(true)
      .label(labelOf)
      .setColorMapper(colourOf);
    d3.select(addElement(section, "div")).datum(root).call(graph);
  }

  // The sections below the timeline

  const NAME_COLUMN = textColumn("name", "name");
  const GPU_COLUMN = numberColumn("GPU", "device", String);
  const DURATION_COLUMNS = [
    numberColumn("count", "count", count),
    numberColumn("total", "total_ns", duration),
    numberColumn("mean", "mean_ns", duration),
    numberColumn("p50", "p50_ns", duration),
    numberColumn("p99", "p99_ns", duration),
  ];

  // Names the thread that a function was blocked on the longest, or else its largest API calls.
  function placeName({function: name, file, line}) {
    return line === null ? name : `${name} (${file.split("/").pop()}:${line})`;
  }

  function idleDetail({calls, blocked_on: [blocker]}) {
    if (!blocker) return calls.slice(0, 3).map((call) => call.name).join(", ");
    const thread = `${blocker.thread} ${blocker.tid ?? ""}`.trim();
    return `blocked on ${thread}: ${blocker.cause} in ${placeName(blocker)}`;
  }

  function showIdle() {
    const rows = report.devices.flatMap((device) =>
      device.idle.flatMap(({cause, where}) => where.map((place) => ({device, cause, ...place}))));
    rows.sort((a, b) => b.ns - a.ns);
    showTable("Idle causes", rows.slice(0, MAX_IDLE_ROWS), [
      numberColumn("time", "ns", duration),
      numberColumn("of idle", (row) => row.ns / row.device.idle_ns, percent),
      textColumn("device", (row) => deviceName(row.device)),
      textColumn("cause", "cause"),
      textColumn("where", placeName),
      textColumn("detail", idleDetail),
    ]);
    // The innermost frame of an idle stack is its cause in brackets, such as "[sleep]".
    showFlameGraph("Idle flame graph", data.idle_flame, (name) => data.causes[name.slice(1, -1)]);
  }

  function showKernels() {
    showTable("Kernels", report.kernels, [
      ...DURATION_COLUMNS,
      numberColumn("latency", (kernel) => kernel.launch_latency?.p50_ns, duration),
      GPU_COLUMN,
      NAME_COLUMN,
    ]);
    showFlameGraph("GPU flame graph", data.gpu_flame, () => KERNEL_FRAME_COLOUR);
  }

  function showOtherTables() {
    showTable("Ranks", report.ranks, [
      numberColumn("rank", "rank", String),
      numberColumn("waited on the host", "host_wait_ns", duration),
      numberColumn("in collectives", "collective_ns", duration),
      textColumn("host", "host"),
    ]);
    showTable("Copies and fills", report.copies, [
      ...DURATION_COLUMNS,
      numberColumn("bytes", "bytes", bytes),
      GPU_COLUMN,
      textColumn("kind", "kind"),
    ]);
    showTable("API calls", report.apis, [...DURATION_COLUMNS, NAME_COLUMN]);
    showTable("Ranges", report.ranges, [...DURATION_COLUMNS, NAME_COLUMN]);
    const sampled =
      report.cpu.flatMap(({event, functions}) => functions.map((row) => ({event, ...row})));
    showTable("CPU samples", sampled, [
      numberColumn("samples", "samples", count),
      textColumn("event", "event"),
      textColumn("function", (row) => row.name ?? "[unknown]"),
      textColumn("file", "file"),
    ]);
    showTable("Counters", report.counters, [
      NAME_COLUMN,
      textColumn("source", (counter) => counter.pmu ?? "the program"),
      textColumn("of", (counter) => `${counter.instance} ${counter.pid ?? ""}`),
      ...["total", "mean", "max"].map(counterColumn),
    ]);
    showTable("Lost", report.losses, [
      numberColumn("count", "count", count),
      textColumn("stream", "stream"),
      textColumn("cause", "cause"),
    ]);
  }

  showHeader();
  showTimeline();
  showIdle();
  showKernels();
  showOtherTables();
})();
