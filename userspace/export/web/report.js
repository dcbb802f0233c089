// Draws the report. Names from the recording reach the page only as textContent or canvas text.
/* global uPlot, d3, flamegraph */
(() => {
  "use strict";
  const data = JSON.parse(document.getElementById("data").textContent);
  const report = data.report;
  const byId = (id) => document.getElementById(id);
  const LEFT = 110, LANE = 26, BUSY = "#1f4e8c";

  function add(parent, tag, text, className) {
    const element = parent.appendChild(document.createElement(tag));
    if (text !== undefined) element.textContent = text;
    if (className) element.className = className;
    return element;
  }

  function scaled(value, units) {
    if (value === null || value === undefined) return "-";
    let step = 0;
    for (; Math.abs(value) >= 1000 && step < units.length - 1; ++step) value /= 1000;
    return `${value >= 1000 ? Math.round(value) : Number(value.toPrecision(3))} ${units[step]}`.trim();
  }
  const duration = (ns) => scaled(ns, ["ns", "\u00b5s", "ms", "s"]);
  const amount = (value) => scaled(value, ["", "k", "M", "G", "T", "P"]);
  const bytes = (value) => scaled(value, ["B", "kB", "MB", "GB", "TB"]);
  const count = (value) => value?.toLocaleString("en") ?? "-";
  const percent = (share) => `${(100 * share).toFixed(1)} %`;
  const inkOn = (rgb) => 3 * (rgb >> 16) + 6 * (rgb >> 8 & 255) + (rgb & 255) > 1400 ? "#1b2430" : "#fff";
  const hosts = new Set(report.devices.map((device) => device.host));
  const deviceName = (device) => `GPU ${device.id}${hosts.size > 1 ? ` of ${device.host}` : ""}`;

  function showFindings() {
    document.title = byId("title").textContent = data.file;
    for (const sentence of report.findings) add(byId("findings"), "p", sentence);
    if (report.simulated) add(byId("warnings"), "p", "Counters are simulated.");
    for (const warning of report.warnings) add(byId("warnings"), "p", `Warning: ${warning}`);
    for (const device of report.devices.slice(0, 16)) {
      const row = add(byId("shares"), "div", undefined, "share");
      add(row, "b", deviceName(device));
      for (const {cause, ns} of [{cause: "busy", ns: device.busy_ns}, ...device.idle]) {
        const share = ns / device.span_ns, colour = data.causes[cause] ?? BUSY;
        const part = add(row, "span", share > 0.08 ? `${cause} ${Math.round(100 * share)} %` : "");
        part.title = `${cause}: ${duration(ns)}, ${percent(share)}`;
        Object.assign(part.style, {flex: `${share} 1 0`, background: colour, color: inkOn(parseInt(colour.slice(1), 16))});
      }
    }
  }

  const plots = [];
  function zoom(min, max) {
    const width = Math.min(Math.max(max - min, 1e-7), data.seconds);
    min = Math.min(Math.max(min, 0), data.seconds - width);
    for (const plot of plots) plot.setScale("x", {min, max: min + width});
    byId("shown").textContent = `Showing ${duration(width * 1e9)} from ${duration(min * 1e9)}.`;
  }

  // A bar is [start, length, label, colour], and in a binned lane also [bottom, top].
  function drawLanes(plot, lanes) {
    const {ctx, bbox} = plot, ratio = devicePixelRatio, height = (LANE - 3) * ratio;
    const {min, max} = plot.scales.x;
    const xOf = (ns) => bbox.left + Math.min(Math.max((ns / 1e9 - min) / (max - min), 0), 1) * bbox.width;
    ctx.save();
    ctx.font = `${11 * ratio}px system-ui, sans-serif`;
    ctx.textBaseline = "middle";
    lanes.forEach((lane, index) => {
      const y = bbox.top + index * LANE * ratio;
      ctx.fillStyle = "#66717f";
      ctx.textAlign = "right";
      ctx.fillText(lane.name, bbox.left - 8 * ratio, y + height / 2, (LEFT - 10) * ratio);
      ctx.textAlign = "left";
      for (const [start, length, label, colour, bottom = 0, top = 1] of lane.bars) {
        if (start > max * 1e9 || start + length < min * 1e9) continue;
        const x = Math.round(xOf(start)), width = Math.max(Math.round(xOf(start + length)) - x, 1);
        ctx.fillStyle = `#${colour.toString(16).padStart(6, "0")}`;
        ctx.fillRect(x, y + height * (1 - top), width, height * (top - bottom));
        if (lane.binned || width < 40 * ratio) continue;
        const text = data.labels[label], room = Math.floor(width / ratio / 6.6) - 1;
        ctx.fillStyle = inkOn(colour);
        ctx.fillText(text.length > room ? `${text.slice(0, room - 1)}\u2026` : text, x + 3 * ratio, y + height / 2);
      }
    });
    ctx.restore();
  }

  function describe(plot, panel, x, y) {
    const time = plot.posToVal(x, "x"), slack = (plot.posToVal(x + 1, "x") - time) * 1e9;
    const lane = panel.lanes[Math.floor(y / LANE)];
    if (lane) {
      const near = (by) => lane.bars.filter(([start, length]) => start - by <= time * 1e9 && time * 1e9 <= start + length + by);
      const exact = near(0);
      return (exact.length > 0 ? exact : near(slack)).slice(0, 8).map(([, length, label, , bottom, top]) =>
        `${data.labels[label]}  ${lane.binned ? percent(top - bottom) : duration(length)}`).join("\n");
    }
    const bin = Math.floor(time / data.seconds * data.bins);
    return panel.lines.map((line) => `${line.name}  ${amount(line.peaks[bin])} ${panel.unit}`).join("\n");
  }

  function followMouse(plot, panel) {
    const tip = byId("tip");
    plot.over.addEventListener("mousemove", (event) => {
      tip.textContent = describe(plot, panel, event.offsetX, event.offsetY);
      tip.hidden = tip.textContent === "";
      tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
      tip.style.top = `${event.clientY + 14}px`;
    });
    plot.over.addEventListener("mouseleave", () => { tip.hidden = true; });
    plot.over.addEventListener("dblclick", () => zoom(0, data.seconds));
    plot.over.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.shiftKey) return;
      event.preventDefault();
      const {min, max} = plot.scales.x, turn = Math.sign(event.deltaY || event.deltaX);
      const at = plot.posToVal(event.offsetX, "x"), factor = 1.4 ** turn, shift = turn * (max - min) / 8;
      if (event.shiftKey) zoom(min + shift, max + shift);
      else zoom(at - (at - min) * factor, at + (max - at) * factor);
    }, {passive: false});
  }

  function showTimeline() {
    const section = byId("timeline"), times = Array.from({length: data.bins + 1}, (_, bin) => bin * data.seconds / data.bins);
    const width = () => section.clientWidth - 40, grid = {stroke: "#e3e7ec", width: 1};
    section.hidden = data.panels.length === 0;
    for (const panel of data.panels) {
      const heading = add(section, "h3", panel.title), isLast = panel === data.panels.at(-1);
      if (panel.unit) add(heading, "span", panel.unit);
      for (const [name, colour] of [...panel.legend, ...panel.lines.map((line) => [line.name, line.colour])]) {
        const key = add(heading, "span", undefined, "key");
        add(key, "i").style.background = colour;
        key.append(name);
      }
      const axisHeight = isLast ? 30 : 4, lines = panel.lines.length > 0;
      const plot = new uPlot({
        width: width(), height: (lines ? 76 : LANE * panel.lanes.length) + 8 + axisHeight,
        padding: [8, 24, 0, 0], legend: {show: false},
        cursor: {y: false, points: {show: false}, drag: {setScale: false}, sync: {key: "time", filters: {pub: (type) => type === "mousemove"}}, bind: {dblclick: () => null}},
        scales: {x: {time: false}, y: {range: (_, low, high) => [Math.min(low ?? 0, 0), high > 0 ? high * 1.05 : 1]}},
        axes: [
          {size: axisHeight, grid, ticks: {show: false}, stroke: "#66717f", space: 90,
           incrs: Array.from({length: 42}, (_, i) => [1, 2, 5][i % 3] * 10 ** (Math.floor(i / 3) - 8)).map((step) => Number(step.toPrecision(1))),
           values: (_, ticks, axis, space, step) => ticks.map((tick) => isLast ? `${tick.toFixed(Math.max(0, -Math.floor(Math.log10(step))))} s` : "")},
          {size: LEFT, grid: lines ? grid : {show: false}, ticks: {show: false}, stroke: "#66717f", space: 24,
           values: (_, ticks) => ticks.map((tick) => lines ? amount(tick) : "")}],
        series: [{}, ...(lines ? panel.lines : [{colour: "#ffffff"}]).map((line) => ({
          stroke: line.colour, fill: `${line.colour}1a`, width: 1.3, points: {show: false}, paths: uPlot.paths.stepped({align: 1})}))],
        hooks: {
          draw: [(self) => drawLanes(self, panel.lanes)],
          setSelect: [(self) => {
            const {left, width: chosen} = self.select;
            if (chosen > 2) zoom(self.posToVal(left, "x"), self.posToVal(left + chosen, "x"));
            self.setSelect({width: 0, height: 0}, false);
          }],
        },
      }, [times, ...(lines ? panel.lines.map((line) => [...line.peaks, line.peaks.at(-1)]) : [times.map(() => null)])], section);
      plots.push(plot);
      followMouse(plot, panel);
    }
    byId("reset").addEventListener("click", () => zoom(0, data.seconds));
    addEventListener("resize", () => plots.forEach((plot) => plot.setSize({width: width(), height: plot.height})));
    zoom(0, data.seconds);
  }

  function addSection(title) {
    const section = add(document.querySelector("main"), "section");
    section.id = title.toLowerCase().replaceAll(" ", "-");
    add(section, "h2", title);
    return section;
  }

  // A column is [title, how to get its value, how to show it]; one with no way to show it is text.
  function showTable(title, items, columns) {
    if (items.length === 0) return;
    const table = add(add(addSection(title), "div", undefined, "scroll"), "table");
    const header = add(add(table, "thead"), "tr"), body = add(table, "tbody");
    const rows = items.map((item) => {
      const row = add(body, "tr"), values = columns.map(([, get]) => typeof get === "string" ? item[get] : get(item));
      columns.forEach(([, , show], i) => add(row, "td", show ? show(values[i]) : values[i], show ? "" : "text"));
      return {row, values};
    });
    columns.forEach(([name, , show], i) => {
      const cell = add(header, "th", name, show ? "" : "text");
      cell.addEventListener("click", () => {
        const rising = cell.ariaSort ? cell.ariaSort === "descending" : !show;
        for (const other of header.children) other.ariaSort = null;
        cell.ariaSort = rising ? "ascending" : "descending";
        const order = (a, b) => show ? (a ?? -1) - (b ?? -1) : String(a).localeCompare(b, "en", {numeric: true});
        rows.sort((a, b) => order(a.values[i], b.values[i]) * (rising ? 1 : -1));
        body.append(...rows.map(({row}) => row));
      });
    });
  }

  function showFlame(title, {names, stacks}, colourOf) {
    if (stacks.length === 0) return;
    const root = {name: "all", value: 0, children: []};
    for (const [ns, ...frames] of stacks) {
      let node = root;
      root.value += ns;
      for (const id of frames) {
        const siblings = node.children;
        node = siblings.find((child) => child.id === id) ?? siblings[siblings.push({id, name: names[id], value: 0, children: []}) - 1];
        node.value += ns;
      }
    }
    const section = addSection(title);
    add(section.firstChild, "small", "Click a frame to zoom.");
    const chart = flamegraph().width(section.clientWidth - 40).minFrameSize(1).transitionDuration(0).sort(true)
      .label(({data: node}) => `${node.name}  ${duration(node.value)}, ${percent(node.value / root.value)}`)
      .setColorMapper(({data: node}) => colourOf(node) ?? `hsl(215, 22%, ${84 + (node.id ?? 0) % 3 * 3}%)`);
    d3.select(add(section, "div")).datum(root).call(chart);
  }

  function showTables() {
    const spans = [["count", "count", count], ["total", "total_ns", duration], ["mean", "mean_ns", duration], ["p50", "p50_ns", duration], ["p99", "p99_ns", duration]];
    const name = ["name", "name"], gpu = ["GPU", "device", String];
    const places = report.devices.flatMap((device) => device.idle.flatMap(({cause, where}) => where.map((place) => ({device, cause, ...place}))));
    const detail = ({calls, blocked_on: [other]}) =>
      other ? `blocked on ${other.thread} ${other.tid}: ${other.cause} in ${other.function}` : calls.slice(0, 3).map((call) => call.name).join(", ");
    showTable("Idle causes", places.sort((a, b) => b.ns - a.ns).slice(0, 1000), [
      ["time", "ns", duration], ["of idle", (place) => place.ns / place.device.idle_ns, percent],
      ["device", (place) => deviceName(place.device)], ["cause", "cause"], ["where", "function"], ["detail", detail]]);
    showFlame("Idle flame graph", data.idle_flame, (node) => node.children.length === 0 ? data.causes[node.name.slice(1, -1)] : undefined);
    showTable("Kernels", report.kernels, [...spans, ["latency", (kernel) => kernel.launch_latency?.p50_ns, duration], gpu, name]);
    showFlame("GPU flame graph", data.gpu_flame, (node) => node.children.length === 0 ? "#8fbcea" : undefined);
    showTable("Ranks", report.ranks, [["rank", "rank", String], ["waited on the host", "host_wait_ns", duration], ["in collectives", "collective_ns", duration], ["host", "host"]]);
    showTable("Copies and fills", report.copies, [...spans, ["bytes", "bytes", bytes], gpu, ["kind", "kind"]]);
    showTable("API calls", report.apis, [...spans, name]);
    showTable("Ranges", report.ranges, [...spans, name]);
    showTable("CPU samples", report.cpu.flatMap(({event, functions}) => functions.map((one) => ({event, ...one}))), [
      ["samples", "samples", count], ["event", "event"], ["function", (one) => one.name ?? "[unknown]"], ["file", "file"]]);
    showTable("Counters", report.counters, [
      name, ["source", (counter) => counter.pmu ?? "the program"], ["of", (counter) => `${counter.instance} ${counter.pid ?? ""}`],
      ["total", "total", amount], ["mean", "mean", amount], ["max", "max", amount], ["unit", "unit"]]);
    showTable("Lost", report.losses, [["count", "count", count], ["stream", "stream"], ["cause", "cause"]]);
  }

  showFindings();
  showTimeline();
  showTables();
})();
