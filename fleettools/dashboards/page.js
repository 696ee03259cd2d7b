"use strict";
// Whatever a session wrote goes into the page as a text node, and never as markup.

const EVERY_MS = 2000;
const SVG = "http://www.w3.org/2000/svg";
const SERIES = ["working", "walled", "ok", "waiting"];

function el(tag, classes, ...children) {
  const made = document.createElement(tag);
  made.className = classes;
  made.append(...children);
  return made;
}

function fill(id, ...children) {
  document.getElementById(id).replaceChildren(...children);
}

// A column is its heading, its classes, and what gives its cell from a row.
function table(columns, rows) {
  const heads = columns.map(([heading, classes]) => el("th", classes, heading));
  const cells = (row) => columns.map(([, classes, cell]) => el("td", classes, cell(row)));
  return el("table", "", el("tr", "", ...heads), ...rows.map((row) => el("tr", "", ...cells(row))));
}

const state = (word) => el("b", word.split(" ")[0], word);
const percent = (share) => `${Math.round(100 * share)}%`;
const span = (s) => (s >= 172800 ? `${s / 86400 | 0}d` : s >= 7200 ? `${s / 3600 | 0}h` : `${s / 60 | 0}m`);

// Each series is a list of [time, share], drawn from 0 to 100%.
function chart(series, now, label) {
  const first = Math.min(now - 600, ...series.flat().map(([at]) => at));
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", label);
  series.forEach((points, n) => {
    const line = document.createElementNS(SVG, "polyline");
    const xy = points.map(([at, share]) => `${100 * (at - first) / (now - first)},${100 - 100 * Math.min(1, share)}`);
    line.setAttribute("points", [...xy, ...xy.slice(-1)].join(" "));
    line.setAttribute("class", SERIES[n % SERIES.length]);
    svg.append(line);
  });
  const axis = [`${span(now - first)} ago`, `${label}, 0 to 100%`, "now"];
  return [svg, el("div", "axis", ...axis.map((text) => el("span", "", text)))];
}

function bar(window) {
  if (!window) return "";
  const meter = Object.assign(el("meter", ""), { low: 0.8, high: 0.95, optimum: 0, value: window.used });
  return el("div", "", percent(window.used), meter, el("small", "faint", `${span(window.age)} ago`));
}

function show(view) {
  const sessions = view.sessions ?? [];
  const needy = sessions.filter((each) => each.needs_you);
  document.title = needy.length ? `(${needy.length}) fleet` : "fleet";
  fill("summary", view.sessions ? `${sessions.length} sessions, ${needy.length} waiting for you` : "sessions cannot be seen");
  fill(
    "banner",
    ...view.banner.map((text) => el("p", "waiting", text)),
    ...view.problems.map((text) => el("p", "unknown", `Could not look: ${text}`)),
  );
  const reasons = needy.map((each) => el("p", "", el("b", "", each.name), " ", state(each.state), ` for ${each.lasted}: ${each.why}`));
  fill("needs", ...(needy.length ? [el("h2", "", "Needs you"), ...reasons] : []));
  fill("sessions", el("h2", "", "Sessions"), table([
    ["Name", "long", (each) => each.name + (each.pinned ? " (pinned)" : "")],
    ["State", "", (each) => state(each.state)],
    ["For", "", (each) => each.lasted],
    ["Context", "", (each) => each.context],
    ["Memory", "spare", (each) => each.memory],
    ["Account", "spare", (each) => each.account],
    ["Where", "spare long faint", (each) => each.where],
  ], sessions));
  fill("tasks", ...(view.tasks.length ? [el("h2", "", "Tasks"), table([
    ["Task", "long", (each) => each.slug],
    ["Phase", "words", (each) => state(each.standing)],
    ["Reached", "spare long faint", (each) => each.phases.join(" \u2192 ")],
    ["Supervisor", "long faint", (each) => each.note],
  ], view.tasks)] : []));
  fill("boards", ...(view.boards.length ? [el("h2", "", "Boards"), table([
    ["Board", "long", (each) => each.name],
    ["Done", "", (each) => el("div", "", each.progress, Object.assign(el("meter", ""), { max: each.total ?? 1, value: each.done ?? 0 }))],
    ["State", "", (each) => state(each.state)],
    ["Notes", "long", (each) => el("div", "", el("span", "faint", each.why), ...each.waiting_on_you.slice(0, 10).map((text) => el("p", "waiting", text)))],
  ], view.boards)] : []));
  fill("queues", ...(view.queues.length ? [el("h2", "", "Queues"), table([
    ["Queue", "long", (each) => each.name],
    ["State", "words", (each) => state(each.state)],
    ["Jobs", "", (each) => each.keys.length],
    ["Why", "long faint", (each) => each.reason],
  ], view.queues)] : []));
  fill("memory", el("h2", "", "Memory"), el("p", "", view.memory), ...chart([view.trend], view.at, "in use"));
  const accounts = view.accounts.map((each, n) => ({ ...each, colour: SERIES[n % SERIES.length] }));
  fill("accounts", el("h2", "", "Accounts"), ...(accounts.length ? [table([
    ["Name", "long", (each) => el("span", "", el("span", each.colour, "\u25cf "), each.name)],
    ["Standing", "words", (each) => state(each.standing)],
    ["5 hours", "", (each) => bar(each.windows.five_hour)],
    ["Week", "", (each) => bar(each.windows.seven_day)],
  ], accounts), ...chart(accounts.map((each) => each.week), view.at, "week used")] : [el("p", "faint", "None is measured.")]));
  fill("systems", el("h2", "", "Systems"), table([
    ["System", "", (each) => each.id],
    ["State", "", (each) => state(each.state)],
    ["Why", "long faint", (each) => each.reason],
  ], view.systems));
  fill("events", el("h2", "", "Recent events"), ...view.events.slice(0, 12).map((text) => el("p", "faint", text)));
}

async function poll() {
  try {
    const response = await fetch(`view${location.search}`, { signal: AbortSignal.timeout(30000) });
    show(await response.json());
    fill("live", el("span", "ok", `live, ${new Date().toLocaleTimeString()}`));
  } catch {
    fill("live", el("b", "down", "not connected: what you see is old"));
  }
  setTimeout(poll, EVERY_MS);
}

poll();
