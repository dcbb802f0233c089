// Puts the page together. The build joins all the scripts of this folder into one, in which each
// file's `global` comment lists what it uses of the others, and `exported` what it offers them.
/* global byId, addButton, loadPage, showSummary, showSteps, showHeatMap, showTimeline,
   showFlameGraphs, showTables, followSelection, followFinding, followMouse, followKeyboard,
   followUrl */

// These are no links, because the URL's fragment holds the view.
function showContents() {
  for (const part of document.querySelectorAll("[data-title]:not([hidden])")) {
    addButton(byId("contents"), part.dataset.title, () => {
      part.scrollIntoView();
      part.tabIndex = -1;
      part.focus({preventScroll: true});
    });
  }
}

async function showPage() {
  await loadPage();
  showSummary();
  showSteps();
  showHeatMap();
  followSelection();
  showTimeline();
  showFlameGraphs();
  showTables();
  showContents();
  followFinding();
  followMouse();
  followKeyboard();
  followUrl();
  document.body.removeAttribute("aria-busy");
  if (location.hash.includes("time=")) byId("timeline").scrollIntoView();
}

addEventListener("DOMContentLoaded", () => showPage().catch((error) => {
  byId("title").textContent = `This page cannot be shown: ${error.message}`;
  throw error;
}));
