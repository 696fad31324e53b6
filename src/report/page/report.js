const VERDICTS = { leak: ["bad", "Leak"], growing: ["bad", "Growing"], retained: ["warn", "Retained"], steady: ["good", "Steady"], "too-short": ["warn", "Too short"] };
const OPEN_FINDINGS = 5;
const processes = data.processes.rows;

function tree(list) {
  const item = ({ depth, text }) => html("li", { style: `margin-left: ${18 * Math.min(depth, 20)}px` }, text);
  return list.rows.length > 0 && [html("ul.tree.mono", list.rows.map(item)), leftOut(list)];
}

function sparkline(finding) {
  const process = processes.find((one) => one.index === finding.process);
  if (!process || finding.kind !== "leak") return null;
  const { stacks, frames } = process.profile;
  const own = stacks.filter((stack) => stack.leaking && stack.type === finding.type && stack.space === finding.space &&
    frames[stack.frames[stack.site]]?.[0] === finding.site);
  const seconds = process.seconds.slice(0, process.settled + 1);
  const values = seconds.map((_, at) => sum(own.map((stack) => bytesAt(stack, at))));
  const highest = Math.max(...values);
  if (!(highest > 0 && seconds.at(-1) > 0)) return null;
  const points = values.map((bytes, at) => `${(180 * seconds[at]) / seconds.at(-1)},${51 - (49 * bytes) / highest}`).join(" ");
  return svg("svg", { class: "spark", viewBox: "0 0 180 52", role: "img", "aria-label": "What the site held over time" },
    svg("path", { d: `M0,52 L${points} L180,52Z` }), svg("polyline", { points }));
}

function findingCard(finding) {
  const idle = ["engine-cache", "malloc-retention", "uncollected", "filling", "peak"].includes(finding.kind);
  const { stack, shares, holders } = finding;
  return html(`article.card.${idle ? "warn" : "bad"}`,
    html("div.row",
      html("div.grow", html("div.tag", finding.kind, finding.where && html("span.faint", ` in ${finding.where}`)),
        html("h3", finding.headline), finding.particulars.map((text) => html("p.faint", text))),
      sparkline(finding)),
    finding.site && sourceView(finding.site, finding.source),
    tree(finding.related),
    tree({ ...holders, rows: holders.rows.map((text) => ({ depth: 0, text })) }),
    shares.rows.length > 1 && tree({ ...shares, rows: shares.rows.map((text) => ({ depth: 0, text })) }),
    finding.advice.length > 0 && html("div.advice", html("b", "What to do"), finding.advice.map((text) => html("p", text))),
    stack.rows.length > 0 && html("details", html("summary", "Whole stack"),
      stack.rows.map(([name, own]) => html(own ? "div.mono" : "div.mono.faint", name)), leftOut(stack)));
}

function findingsSection({ rows }) {
  const cards = rows.map(findingCard);
  const rest = cards.splice(OPEN_FINDINGS);
  return rows.length > 0 && html("section", { id: "findings" }, html("h2", "Findings"), cards,
    rest.length > 0 && html("details", html("summary", `${rest.length} more`), rest, leftOut(data.findings)),
    rest.length === 0 && leftOut(data.findings));
}

const on = (space) => space !== "host" && html("span.faint", ` on ${space}`);
const notes = (list) => list.rows.length > 0 && [html("h2", "Notes"), html("div.card", list.rows.map((text) => html("p", text)), leftOut(list))];

function scopesSection({ scopes, index }) {
  const row = (scope) => [
    html("div.bad", { style: `margin-left: ${18 * Math.min(scope.depth, 20)}px` }, scope.depth > 0 && html("span.faint", "\u2514 "),
      scope.name, on(scope.space), scope.growing && html("span.tag", " only grows")),
    commas(scope.count), size(scope.bytes), size(scope.peak),
    scope.budget > 0 && [html("meter", { value: scope.bytes, max: scope.budget, "aria-label": "Share of the budget" }), ` ${size(scope.budget)}`],
  ];
  const held = data.findings.rows.filter((finding) => finding.process === index && finding.kind === "held-after-close");
  return scopes.rows.length > 0 && [html("h2", "Scopes"), html("div.card", { id: "scopes" },
    table(["Scope", "Objects", "Live", "Peak", "Budget"], scopes.rows.map(row)), leftOut(scopes),
    held.map((finding) => html("details", { open: held.length <= OPEN_FINDINGS && "" }, html("summary", finding.headline), tree(finding.related))))];
}

function objectsSection({ holdings, models }) {
  const row = (one) => [[one.type, on(one.space)], commas(one.count), one.bytes ? size(one.bytes) : "-", one.borrowed ? size(one.borrowed) : "-", one.accuracy];
  return holdings.rows.length > 0 && [html("h2", "Live objects"),
    html("div.card", table(["Type", "Count", "Bytes", "Borrowed", "Accuracy"], holdings.rows.map(row)), leftOut(holdings), tree(models))];
}

function processView(process) {
  const { seconds, settled, profile } = process;
  // A leak shows best as growth after warm-up.
  const warm = Math.floor(settled / 3);
  const growing = profile.stacks.some((stack) => stack.leaking && bytesAt(stack, settled) > bytesAt(stack, warm));
  const range = { from: growing ? warm : 0, to: settled };
  const flame = profile.stacks.length > 0 && flameGraph(process, range, growing);
  return [
    seconds.length > 0 && [html("h2", "Where the memory is"), timeline(process, range, () => flame && flame.rebuild())],
    flame && [html("h2", "Who allocated it"), flame.node],
    scopesSection(process), objectsSection(process), notes(process.notices),
  ];
}

function facts() {
  const [first] = processes;
  const count = processes.length + data.processes.more;
  const findings = ["Findings", commas(data.findings.rows.length + data.findings.more)];
  if (count > 1) return figures([findings, ["Processes", commas(count)], ["Resident, in all", size(data.resident)]]);
  return figures([findings, ["Resident", size(first.resident)], ["Peak", size(first.peak)],
    [first.exited ? "Ran for" : "So far (no exit is recorded)", time(first.duration)], ["Process", `${first.name} on ${first.host}`]]);
}

const view = html("section");
const picker = html("select", { "aria-label": "Process", onchange: () => replace(view, processView(processes[picker.selectedIndex])) },
  processes.map((one) => html("option", `${one.name}: ${one.command} (${size(one.resident)} after ${time(one.duration)})`)));
replace(view, processView(processes[0]));
const [tone, verdict] = VERDICTS[data.verdict];
showPage({ subject: processes[0].command, tone, verdict, headline: data.explanation, facts: facts() },
  findingsSection(data.findings), processes.length > 1 && [html("h2", "Process"), picker, leftOut(data.processes)], view, notes(data.notices));
