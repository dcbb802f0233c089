// The top of the page: the findings with the advice, the caveats, and the longest gaps.
/* global page, byId, addElement, addButton, addShareBar, formatDuration, withMicroSign,
   goToPlace */
/* exported showSummary */

function addSentence(parent, {text, place}) {
  const paragraph = addElement(parent, "p", {text: `${withMicroSign(text)} `});
  if (place) addButton(paragraph, `Show ${place.what}`, () => goToPlace(place));
}

function addAdvice(advice) {
  const card = addElement(byId("findings"), "div", {className: "advice"});
  const figure = addElement(card, "div", {text: "gains up to", className: "gain"});
  addElement(figure, "b", {text: advice.gain});
  figure.append(formatDuration(advice.gain_ns));
  addSentence(card, advice);
}

function showGaps() {
  const {gaps} = page.summary;
  byId("gaps").hidden = gaps.length === 0;
  if (page.heat_map) byId("gap-note").textContent = "of the GPUs that have lanes";
  const hasOneGpu = page.timeline.groups.filter((group) =>
    group.lanes.some((lane) => lane.kind === "work")).length === 1;
  for (const {ns, place, causes, text} of gaps) {
    const button = addButton(byId("gap-list"), "", () => goToPlace(place), "");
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
    else addSentence(byId("findings"), finding);
  }
  for (const warning of warnings) addElement(byId("warnings"), "p", {text: `Warning: ${warning}`});
  byId("source").textContent = page.sections[0].text.trim();
  showGaps();
}
