// The two flame graphs, each with a search and a reset.
/* global d3, flamegraph, page, byId, addElement, onWidthChange, formatDuration,
   formatPercent, counted */
/* exported showFlameGraphs */

const KERNEL_FRAME_COLOUR = "#8fbcea";
const FOUND_FRAME_COLOUR = "#f58fd0";

// Each stack is [weight in ns, ...frames], and each frame is an index into `names`.
function flameTree({names, stacks}) {
  const root = {name: "all", value: 0, children: []};
  for (const [ns, ...frames] of stacks) {
    let node = root;
    node.value += ns;
    for (const id of frames) {
      let child = node.children.find((candidate) => candidate.shade === id);
      if (!child) {
        child = {shade: id, name: names[id], value: 0, children: []};
        node.children.push(child);
      }
      node = child;
      node.value += ns;
    }
  }
  return root;
}

// Returns the frames that match and lie in no other that does, so that their times add up.
function outermostMatches(node, matches) {
  return matches(node.data) ? [node] : (node.children ?? []).flatMap((child) =>
    outermostMatches(child, matches));
}

// leafColourOf(name) colours the innermost frames. The others get one of three shades of grey.
function showFlameGraph(id, title, flame, leafColourOf) {
  if (flame.stacks.length === 0) return;
  const section = addElement(byId("flames"), "section");
  section.id = id;
  const toolbar = addElement(section, "div", {className: "toolbar"});
  addElement(toolbar, "h2", {text: title});
  const field = addElement(toolbar, "input");
  Object.assign(field, {type: "search", placeholder: "Search"});
  field.setAttribute("aria-label", `Search: ${title}`);
  const reset = addElement(toolbar, "button", {text: "Reset"});
  reset.setAttribute("aria-label", `Reset: ${title}`);
  const status = addElement(toolbar, "span", {className: "note"});
  const container = addElement(section, "div", {className: "flame"});

  const total = flame.stacks.reduce((sum, [ns]) => sum + ns, 0);
  const describe = (ns) => `${formatDuration(ns)}, ${formatPercent(ns / Math.max(total, 1))}`;
  const matches = ({name}) =>
    field.value !== "" && name.toLowerCase().includes(field.value.toLowerCase());
  const colourOf = ({data: node}) => {
    if (matches(node)) return FOUND_FRAME_COLOUR;
    const grey = `hsl(215, 22%, ${84 + (node.shade ?? 0) % 3 * 3}%)`;
    return node.children.length === 0 ? leafColourOf(node.name) ?? grey : grey;
  };

  const graph = flamegraph().width(container.clientWidth).minFrameSize(1).transitionDuration(0)
    .inverted(true).resetHeightOnZoom(true).sort(true).setColorMapper(colourOf)
    .label(({data: node}) => `${node.name}  ${describe(node.value)}`);
  const root = d3.select(container).datum(flameTree(flame)).call(graph).datum();

  let found = [];
  let zoomCount = 0;
  function search() {
    found = outermostMatches(root, matches).sort((a, b) => b.data.value - a.data.value);
    zoomCount = 0;
    const ns = found.reduce((sum, node) => sum + node.data.value, 0);
    status.textContent = field.value === "" ? "Click a frame to zoom." :
      `${counted(found.length, "frame")}: ${describe(ns)}. Enter zooms to each in turn.`;
    graph.update();
  }
  search();
  field.addEventListener("input", search);
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && found.length > 0) graph.zoomTo(found[zoomCount++ % found.length]);
  });
  reset.addEventListener("click", () => {
    field.value = "";
    graph.resetZoom();
    search();
  });
  onWidthChange(container, (width) => graph.width(width).update());
}

function showFlameGraphs() {
  // The innermost frame of an idle stack is its cause in brackets, such as "[sleep]".
  const colourOfCause = (frame) =>
    page.timeline.categories.find(({name}) => `[${name}]` === frame)?.colour;
  showFlameGraph("idle-flame", "Idle time by stack", page.idle_flame, colourOfCause);
  showFlameGraph("gpu-flame", "GPU time by launching stack", page.gpu_flame,
    () => KERNEL_FRAME_COLOUR);
  byId("flames").hidden = byId("flames").childElementCount === 0;
}
