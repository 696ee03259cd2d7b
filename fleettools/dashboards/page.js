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

// A question's form is made once, and stays as it is while somebody types in it.
const forms = new Map();

function form(block) {
  const input = Object.assign(el("input", ""), { required: true, ariaLabel: "Your answer", placeholder: "Your answer" });
  const outcome = Object.assign(el("p", ""), { role: "status" });
  const choose = (text) => Object.assign(el("button", "", text), { type: "button", onclick: () => { input.value = text; input.focus(); } });
  const made = el("form", "",
    el("p", "faint", `${block.id} of ${block.of}${block.reserved ? `; only you can answer: ${block.reserved}` : ""}`),
    el("p", "question", block.question),
    el("p", "", `Recommended: ${block.recommendation}`),
    el("div", "row", ...block.options.map(choose)),
    el("div", "row", input, el("button", "main", "Answer")),
    outcome);
  made.onsubmit = async (event) => {
    event.preventDefault();
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, referrerPolicy: "strict-origin" };
    const said = await fetch(`answer${location.search}`, { ...request, body: JSON.stringify({ id: block.id, text: input.value }) })
      .then((response) => response.json())
      .catch(() => ({ reason: "No reply came, so it may not be recorded. Sending it again is safe." }));
    const stands = said.verdict === "ok";
    outcome.className = stands ? "ok" : "down";
    outcome.textContent = stands ? [`Recorded as ${said.block.answer.by}'s answer.`, ...said.notes].join(" ") : said.reason;
    if (stands) made.querySelectorAll(".row").forEach((row) => row.remove());
  };
  return { made, input };
}

function questions(open) {
  const section = document.getElementById("questions");
  for (const [id, { made, input }] of forms) {
    if (!open.some((each) => each.id === id) && !input.value) {
      made.remove();
      forms.delete(id);
    }
  }
  if (!forms.size) section.replaceChildren(...(open.length ? [el("h2", "", "Questions")] : []));
  for (const block of open.filter((each) => !forms.has(each.id))) {
    forms.set(block.id, form(block));
    section.append(forms.get(block.id).made);
  }
}

function show(view) {
  const sessions = view.sessions ?? [];
  const needy = sessions.filter((each) => each.needs_you);
  const open = view.blocks.filter((each) => each.state === "open");
  const unapplied = view.blocks.filter((each) => each.state !== "open");
  document.title = needy.length + open.length ? `(${needy.length + open.length}) fleet` : "fleet";
  questions(open);
  fill("answers", ...(unapplied.length ? [el("h2", "", "Answered, and not applied"), table([
    ["Block", "", (each) => each.id],
    ["Of", "long", (each) => each.of],
    ["State", "words", (each) => each.state],
    ["Age", "", (each) => each.age],
    ["Question", "spare long faint", (each) => each.question.slice(0, 200)],
  ], unapplied)] : []));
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
  fill("hosts", ...(view.hosts.length ? [el("h2", "", "Other hosts"), table([
    ["Host", "long", (each) => each.name],
    ["State", "", (each) => el("b", each.problem ? "unknown" : "ok", each.state)],
    ["Sessions", "", (each) => each.sessions ?? "?"],
    ["Why", "long faint", (each) => each.problem ?? ""],
  ], view.hosts)] : []));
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
