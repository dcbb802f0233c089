// Finds the runs of a name on the timeline, and steps through them.
/* global page, view, changeView, onViewChange, byId, wholeName, timeOf, formatCount, counted,
   formatDuration, showSlice, goToSlice, goToTime */
/* exported findRuns, goToRunsOf, followFinding */

// A name is looked for in the view's kind of lane, and then in the first of these sets that has it.
// Otherwise an operator would be found again in each gap that it caused.
const LANES_BY_PREFERENCE = [
  ["work", "ranges", "marks", "operators", "frames", "calls", "steps"],
  ["idle", "states"],
];

let found = {query: "", queryKind: "", names: null, runs: [], rows: new Set()};

// A query that is a whole name finds only that. Any other finds the names that contain it.
function matchNames(query) {
  const {whole} = page.names;
  if (whole.includes(query)) return whole.map((name) => name === query);
  return whole.map((name) => name.toLowerCase().includes(query.toLowerCase()));
}

function runsOf(names, firstKind) {
  const runs = [];
  for (const kinds of [[firstKind], ...LANES_BY_PREFERENCE]) {
    for (const row of page.rows.filter((each) => kinds.includes(each.lane.kind))) {
      for (let index = 0; index < row.count; ++index) {
        if (names[row.label[index]]) runs.push({row, index});
      }
    }
    if (runs.length > 0) break;
  }
  return runs.sort((a, b) => a.row.start[a.index] - b.row.start[b.index]);
}

// Returns the runs in order of time, the rows that have any, and whether each name is one of those
// looked for, by its id.
function findRuns({query, queryKind}) {
  if (query !== found.query || queryKind !== found.queryKind) {
    const names = query ? matchNames(query) : null;
    const runs = names ? runsOf(names, queryKind) : [];
    found = {query, queryKind, names, runs, rows: new Set(runs.map(({row}) => row))};
  }
  return found;
}

const lengthOfRun = ({row, index}) => row.end[index] - row.start[index];

const positionOfSelection = (runs) =>
  runs.findIndex(({row, index}) => row === view.selected?.row && index === view.selected.index);

// Goes to the longest run, with all the others set off. A kernel and a function may have one name,
// so `kind` says which lanes are meant.
function goToRunsOf(name, kind) {
  const changes = {query: wholeName(name), queryKind: kind, showsPath: false};
  const {runs} = findRuns(changes);
  if (runs.length === 0) return goToTime(page.timeline, changes);
  goToSlice(runs.reduce((a, b) => lengthOfRun(b) > lengthOfRun(a) ? b : a), changes);
}

function stepThroughRuns(direction) {
  const {runs} = findRuns(view);
  if (runs.length === 0) return;
  const position = positionOfSelection(runs);
  const firstInView = Math.max(runs.findIndex((run) => timeOf(run).end >= view.start), 0);
  showSlice(runs.at(position < 0 ? firstInView : (position + direction) % runs.length));
}

function showFound() {
  const {runs} = findRuns(view);
  const position = positionOfSelection(runs);
  const total = formatDuration(runs.reduce((sum, run) => sum + lengthOfRun(run), 0));
  const hasBins = page.rows.some((row) => row.bins.some((bin) => bin.count > 0));
  const text = (position >= 0 ? `${formatCount(position + 1)} of ` : "") +
    counted(runs.length, "run") + (runs.length > 0 ? `, ${total} in all` : "") +
    (hasBins ? ", outside the binned stretches" : "");
  byId("found").textContent = view.query ? text : "";
  for (const id of ["previous-run", "next-run"]) byId(id).disabled = runs.length === 0;
}

function followFinding() {
  const field = byId("find");
  field.addEventListener("input", () => {
    changeView({query: field.value, queryKind: "", showsPath: false});
  });
  field.addEventListener("keydown", (event) => {
    if (event.key === "Enter") stepThroughRuns(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") {
      changeView({query: ""});
      byId("scroller").focus();
    }
  });
  byId("previous-run").addEventListener("click", () => stepThroughRuns(-1));
  byId("next-run").addEventListener("click", () => stepThroughRuns(1));
  onViewChange(["query"], () => { field.value = view.query; });
  onViewChange(["query", "queryKind", "selected"], showFound);
}
