// The text report's sections, as tables that can be filtered and sorted, and that lead to the
// timeline.
/* global page, view, changeView, onViewChange, byId, addElement, addButton, wholeName, counted,
   formatCount, parseQuantity, withMicroSign, goToRunsOf, goToStep */
/* exported showTables */

// A table of idle time has a row for each cause, and below it the rows of its places, which have no
// cause. Returns the column of the causes, or -1 for any other table.
function columnOfTotals({columns, rows}) {
  const column = columns.findIndex(({title}) => title === "cause");
  return columns.some(({title}) => title === "of idle") && rows.length > 0 ? column : -1;
}

// The kind of lane to which a table's rows lead, by the start of its title.
const LANES_OF_TABLES = [
  [/^(Kernels|Copies|Collectives)/, "work"],
  [/^(Why|Idle)/, "idle"],
  [/^(Operators|Modules)/, "operators"],
  [/^Ranges/, "ranges"],
  [/^API calls/, "calls"],
];

// The tables of a step and of the critical path have rows of both sides, and mark the GPU's.
function laneKindOf(title, row) {
  if (row.includes("GPU")) return "work";
  return LANES_OF_TABLES.find(([pattern]) => pattern.test(title))?.[1] ?? "frames";
}

// The last entry of a row is the name to whose runs it leads, or 0.
function addTableRow({title: tableTitle, columns, body}, row) {
  const element = addElement(body, "tr");
  const name = row.at(-1);
  columns.forEach(({title, is_number: isNumber}, index) => {
    const cell = addElement(element, "td", {className: isNumber ? "" : "text"});
    const text = row[index];
    if (index === columns.length - 1 && name !== 0) {
      const link = addButton(cell, text, () => goToRunsOf(name, laneKindOf(tableTitle, row)));
      link.title = wholeName(name);
    } else if (title === "step") {
      addButton(cell, text, () => goToStep(Number(text)));
    } else {
      cell.textContent = withMicroSign(text);
    }
  });
  return element;
}

// The first click on a title sorts text from A to Z, and numbers with the largest first. Each
// further click reverses the order.
function sortTable(table, index, titleCell) {
  const isNumber = table.columns[index].is_number;
  const order = titleCell.getAttribute("aria-sort");
  const ascending = order ? order === "descending" : !isNumber;
  for (const cell of titleCell.parentElement.children) cell.removeAttribute("aria-sort");
  titleCell.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const compare = isNumber ?
    (a, b) => parseQuantity(a) - parseQuantity(b) || 0 :
    (a, b) => a.localeCompare(b, "en", {numeric: true});
  const sign = ascending ? 1 : -1;
  const sorted = [...table.rows].sort((a, b) => sign * compare(a.cells[index], b.cells[index]));
  table.body.append(...sorted.map((row) => row.element));
}

function addTable(section) {
  const {title, columns} = section;
  const box = addElement(byId("table-list"), "details");
  const summary = addElement(box, "summary", {text: withMicroSign(title)});
  const size = addElement(summary, "span", {className: "note"});
  const element = addElement(addElement(box, "div", {className: "rows"}), "table");
  const header = addElement(addElement(element, "thead"), "tr");
  const table = {title, columns, box, size, body: addElement(element, "tbody"), rows: []};

  const totals = columnOfTotals(section);
  let cause = "";
  for (const cells of section.rows) {
    const row = {cells, element: addTableRow(table, cells)};
    if (cells[totals]) {
      cause = cells[totals];
      row.element.className = "total";
    }
    row.text = [cause, ...cells.slice(0, -1), wholeName(cells.at(-1))].join("\n").toLowerCase();
    table.rows.push(row);
  }
  columns.forEach((column, index) => {
    const cell = addElement(header, "th", {className: column.is_number ? "" : "text"});
    const isSortable = totals < 0 && table.rows.length > 1 && column.title !== "";
    if (isSortable) addButton(cell, column.title, () => sortTable(table, index, cell));
    else cell.textContent = column.title;
  });

  // The text after a table is its own as far as it is indented. The rest is about something else.
  const [, own, other] = /^((?: .*\n)*)([^]*)$/.exec(section.text);
  const addRemark = (parent, text) => {
    const remark = withMicroSign(text.trim()).replaceAll("(--top 0", "(report --top 0");
    if (remark) addElement(parent, "p", {text: remark, className: "remark"});
  };
  addRemark(box, own);
  addRemark(byId("table-list"), other);
  return table;
}

// Many GPUs have a table of idle time each, and only the first of those is open from the start.
function filterTables(tables) {
  const filter = view.filter.toLowerCase();
  const firstOfIdle = tables.find(({title}) => title.startsWith("Why "));
  let total = 0;
  for (const table of tables) {
    for (const row of table.rows) row.element.hidden = !row.text.includes(filter);
    const count = table.rows.filter((row) => !row.element.hidden).length;
    const all = counted(table.rows.length, "row");
    table.size.textContent = filter ? `${formatCount(count)} of ${all}` : all;
    table.box.hidden = count === 0;
    table.box.open = filter !== "" || !table.title.startsWith("Why ") || table === firstOfIdle;
    total += count;
  }
  byId("filter").value = view.filter;
  byId("filtered").textContent = filter ? `${counted(total, "row")} found` : "";
}

function showTables() {
  const tables = page.sections.slice(1).map(addTable);
  byId("tables").hidden = tables.length === 0;
  byId("filter").addEventListener("input", (event) => changeView({filter: event.target.value}));
  onViewChange(["filter"], () => filterTables(tables));
  for (const {title, box} of tables) {
    if (title === "Not recorded" || title === "Lost") box.dataset.title = title;
  }
}
