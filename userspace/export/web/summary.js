// The top of the page: the findings with the advice, the caveats, and the longest gaps.
/* global page, byId, addElement, addButton, addShareBar, formatDuration, withMicroSign, goToPlace */
/* exported showSummary */

function addAdvice({text, gain, gain_ns: gainNs, place}) {
  const card = addElement(byId("findings"), "div", {className: "advice"});
  const figure = addElement(card, "div", {text: "gains up to", className: "gain"});
  addElement(figure, "b", {text: gain});
  figure.append(formatDuration(gainNs));
  const paragraph = addElement(card, "p", {text: withMicroSign(text)});
  if (place) addButton(paragraph, `Show ${place.what}`, () => goToPlace(place));
}

function showGaps() {
  const {gaps} = page.summary;
  byId("gaps").hidden = gaps.length === 0;
  if (page.heat_map) byId("gap-note").textContent = "of the GPUs that have lanes";
  const hasOneGpu = page.timeline.groups.filter((group) =>
    group.lanes.some((lane) => lane.kind === "work")).length === 1;
  for (const {ns, place, causes, text} of gaps) {
    const button = addButton(addElement(byId("gap-list"), "li"), "", () => goToPlace(place), "");
    addElement(button, "b", {text: formatDuration(ns)});
    addShareBar(addElement(button, "span"), causes).style.width = `${100 * ns / gaps[0].ns}%`;
    const where = `${hasOneGpu ? "" : `${place.group} `}at ${formatDuration(place.start)}`;
    addElement(button, "span", {text: where, className: "note"});
    addElement(button, "span", {text, className: "cause"}).title = text;
  }
}

function showSummary() {
  const {title, findings, warnings} = page.summary;
  document.title = title;
  byId("title").textContent = title;
  for (const finding of findings) {
    if (finding.gain) addAdvice(finding);
    else addElement(byId("findings"), "p", {text: withMicroSign(finding.text)});
  }
  for (const warning of warnings) addElement(byId("warnings"), "p", {text: `Warning: ${warning}`});
  byId("source").textContent = page.sections[0].text.trim();
  showGaps();
}
