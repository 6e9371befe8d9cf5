"use strict";
// Whatever comes from `data` is only ever appended as a text node, or set as an attribute's text.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

const SIGNS = { unhealthy: "✗", unknown: "?", "out of sync": "↻", fine: "✓" }; // the worst first
const STATES = Object.keys(SIGNS);
const DIFF_TONES = { "-": "unhealthy", "+": "fine", "!": "out-of-sync" };
const FILTERS = ["search", "environment", "addon", "order"];
const ROWS_AT_A_TIME = 100;

const pressed = new Set(); // the states to show; none means all
let view = { rows: [], columns: [] };
let opened = null; // the button of the cell whose details are open

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

const toneOf = (state) => state.replaceAll(" ", "-");
const number = (count) => count.toLocaleString("en");
const cellAt = (row, column) => data.cells[row.cells[column]];
const cellsOf = (row, columns) => columns.map((column) => cellAt(row, column)).filter(Boolean);
const isPicked = (cell) => !pressed.size || pressed.has(cell.state);
const environments = [...new Set(data.rows.map((row) => row.environment))];

function countStates(rows, columns) {
  const counts = Object.fromEntries(STATES.map((state) => [state, 0]));
  for (const row of rows) for (const cell of cellsOf(row, columns)) counts[cell.state] += 1;
  return counts;
}

function hasWords(row, columns, words) {
  const said = cellsOf(row, columns).flatMap((cell) => [cell.wanted, cell.live, ...cell.reasons]);
  const text = [row.cluster, ...row.labels, ...said].join("\n").toLowerCase();
  return words.every((word) => text.includes(word));
}

function applyFilters() {
  const [search, environment, addon, order] = FILTERS.map((id) => byId(id).value);
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const columns = [...data.columns.keys()].filter((column) => !addon || data.columns[column].name === addon);
  const matching = data.rows.filter(
    (row) => (!environment || row.environment === environment) && (!words.length || hasWords(row, columns, words)),
  );
  const rows = matching.filter((row) => cellsOf(row, columns).some(isPicked));
  const worst = (row) => Math.min(...cellsOf(row, columns).map((cell) => STATES.indexOf(cell.state)));
  if (!order) rows.sort((one, other) => worst(one) - worst(other));
  view = { rows, columns: columns.filter((column) => rows.some((row) => cellAt(row, column))) };
  drawStates(countStates(matching, columns));
  drawMatrix();
}

function drawStates(counts) {
  for (const button of byId("states").children) {
    button.firstChild.textContent = number(counts[button.value]);
    button.setAttribute("aria-pressed", pressed.has(button.value));
  }
}

function drawMatrix() {
  const headings = view.columns.map(heading);
  document.querySelector("thead").replaceChildren(element("tr", "", element("th", "", "Cluster"), ...headings));
  document.querySelector("tbody").replaceChildren();
  byId("matrix").scrollTop = 0;
  byId("count").textContent = `${number(view.rows.length)} of ${number(data.rows.length)} clusters`;
  byId("empty").hidden = view.rows.length > 0;
  drawMoreRows();
}

function heading(column) {
  const { name, profile, kind } = data.columns[column];
  const bar = element("div", "bar");
  for (const [state, count] of Object.entries(countStates(view.rows, [column]))) {
    if (!count) continue;
    const part = bar.appendChild(element("span", toneOf(state)));
    part.style.flexGrow = count;
    part.title = `${number(count)} ${state}`;
  }
  return element("th", "", name, element("small", "", (kind === "release" && profile) || kind), bar);
}

// Rows come as the reader scrolls, so a filter is as quick for 1,000 clusters as for 100.
function drawMoreRows() {
  const body = document.querySelector("tbody");
  const drawn = body.children.length;
  body.append(...view.rows.slice(drawn, drawn + ROWS_AT_A_TIME).map(tableRow));
  byId("more").hidden = body.children.length === view.rows.length;
}

function tableRow(row) {
  const remark = [environments.length > 1 && row.environment, row.paused && "paused"].filter(Boolean).join(", ");
  const head = element("th", "", row.cluster, remark && element("small", "", remark));
  head.scope = "row";
  head.title = row.labels.join("\n");
  return element("tr", "", head, ...view.columns.map((column) => element("td", "", cellButton(row, column))));
}

function cellButton(row, column) {
  const cell = cellAt(row, column);
  if (!cell) return null;
  const button = element("button", toneOf(cell.state), `${SIGNS[cell.state]} ${cell.versions || cell.state}`);
  button.classList.toggle("dimmed", !isPicked(cell));
  button.title = cell.reasons[0] || cell.state;
  button.setAttribute("aria-label", `${data.columns[column].name} on ${row.cluster}: ${cell.state} ${cell.versions}`);
  button.onclick = () => openDetails(row, column, button);
  return button;
}

function fact(name, value, tone) {
  return value && element("div", "", element("dt", "", name), element("dd", tone, value));
}

function verdict(name, value, toneOfNo) {
  if (value === null) return fact(name, "unknown", "unknown");
  return value ? fact(name, "yes", "fine") : fact(name, "no", toneOfNo);
}

function diff(lines) {
  return lines.length > 0 && element("pre", "", ...lines.map((line) => element("span", DIFF_TONES[line[0]], line)));
}

function stateOfObject(object) {
  if (object.trouble) return "unhealthy";
  return { "in sync": "fine", "not compared": "unknown" }[object.sync] || "out of sync";
}

function objectEntry(object) {
  const words = object.trouble && object.sync !== "missing" ? `unhealthy, ${object.sync}` : object.sync;
  const badge = element("span", `badge ${toneOf(stateOfObject(object))}`, words);
  return element(
    "div",
    "object",
    element("div", "", element("span", "", object.name), badge),
    object.trouble && element("p", "unhealthy", object.trouble),
    ...object.remarks.map((remark) => element("p", "", remark)),
    diff(object.diff),
  );
}

function openDetails(row, column, button) {
  const cell = cellAt(row, column);
  const rank = (object) => STATES.indexOf(stateOfObject(object));
  const objects = cell.objects.map((each) => data.objects[each]).sort((one, other) => rank(one) - rank(other));
  // Each object says its own part, so the top only needs what is about the add-on as a whole.
  const reasons = cell.reasons.filter((reason) => !objects.some((object) => reason.startsWith(`${object.name} `)));
  const close = Object.assign(element("button", "", "×"), { id: "close", ariaLabel: "Close", onclick: closeDetails });
  const facts = [
    verdict("Healthy", cell.healthy, "unhealthy"),
    verdict("In sync", cell.synced, "out-of-sync"),
    fact("Live", cell.live),
    fact("Wanted", cell.wanted),
  ];
  const parts = [
    close,
    element("h2", "", data.columns[column].name),
    element("p", "place", `on ${row.cluster}, in ${row.environment}${row.paused ? " (paused)" : ""}`),
    element("div", "labels", ...row.labels.map((label) => element("span", "", label))),
    element("dl", "", ...facts),
    ...reasons.map((reason) => element("p", `reason ${toneOf(cell.state)}`, reason)),
    cell.values.length > 0 && element("h3", "", "Values"),
    diff(cell.values),
    objects.length > 0 && element("h3", "", `Objects (${number(objects.length)})`),
    ...objects.map(objectEntry),
  ];
  opened?.removeAttribute("aria-current");
  opened = button;
  button.setAttribute("aria-current", "true");
  byId("details").replaceChildren(...parts.filter(Boolean));
  byId("details").hidden = false;
  byId("details").focus();
}

function closeDetails() {
  byId("details").hidden = true;
  opened?.removeAttribute("aria-current");
  opened?.focus();
}

// The filters live in the address, so that a link shows what its sender saw.
function saveFilters() {
  const given = [...FILTERS.map((id) => [id, byId(id).value]), ...[...pressed].map((state) => ["state", state])];
  history.replaceState(null, "", `#${new URLSearchParams(given.filter(([, value]) => value))}`);
}

function loadFilters() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const id of FILTERS) byId(id).value = given.get(id) || "";
  pressed.clear();
  for (const state of STATES) if (given.getAll("state").includes(state)) pressed.add(state);
  applyFilters();
}

function onFilter() {
  applyFilters();
  saveFilters();
}

function start() {
  document.title = `${data.title}: fleet status`;
  byId("title").textContent = data.title;
  const taken = new Date(data.taken).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
  byId("taken").textContent = `Fleet status as of ${taken}`;
  for (const name of environments) byId("environment").add(new Option(name, name));
  byId("environment").hidden = environments.length < 2;
  for (const name of new Set(data.columns.map((each) => each.name))) byId("addon").add(new Option(name, name));
  for (const state of STATES) {
    const button = byId("states").appendChild(element("button", toneOf(state), element("b"), state));
    button.value = state;
    button.onclick = () => {
      if (!pressed.delete(state)) pressed.add(state);
      onFilter();
    };
  }
  for (const id of FILTERS) byId(id).oninput = onFilter;
  byId("more").onclick = drawMoreRows;
  const whenNear = (entries) => entries.some((each) => each.isIntersecting) && drawMoreRows();
  new IntersectionObserver(whenNear, { root: byId("matrix"), rootMargin: "600px" }).observe(byId("more"));
  addEventListener("keydown", (event) => event.key === "Escape" && closeDetails());
  addEventListener("hashchange", loadFilters);
  loadFilters();
}

start();
