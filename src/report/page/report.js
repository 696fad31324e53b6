// The page of a recording. It is drawn from `data` and `chosen` alone, so newer data keeps what the reader chose.
const VERDICTS = { leak: ["bad", "Leak"], growing: ["bad", "Growing"], retained: ["warn", "Retained"], steady: ["good", "Steady"], "too-short": ["warn", "Too short"] };
const OPEN_FINDINGS = 5;

// Null leaves a choice to the data. `from` and `to` are seconds, and `zoom` is a path of names.
const FOR_EACH_PROCESS = { from: null, to: null, growth: null, layer: null, zoom: [], listed: FIRST_SITES };
const chosen = { process: null, byReader: false, ownOnly: true, query: "", ...FOR_EACH_PROCESS };

function tree(list) {
  const item = ({ depth, text }) => html("li", { style: `margin-left: ${18 * Math.min(depth, 20)}px` }, text);
  return list.rows.length > 0 && [html("ul.tree.mono", list.rows.map(item)), leftOut(list)];
}

function sparkline(finding) {
  const process = data.processes.rows.find((one) => one.index === finding.process);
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
  return html(`article.card.${idle ? "warn" : "bad"}`, { key: [finding.kind, finding.type, finding.space, finding.site].join("\n") },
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

const asOf = ({ exited }) => html("p.faint", `${exited ? "At the end of the run" : "At the newest sample"}, whatever range is chosen above.`);

function scopesSection(process) {
  const { scopes, index } = process;
  const row = (scope) => [
    html("div.bad", { style: `margin-left: ${18 * Math.min(scope.depth, 20)}px` }, scope.depth > 0 && html("span.faint", "\u2514 "),
      scope.name, on(scope.space), scope.growing && html("span.tag", " only grows")),
    commas(scope.count), size(scope.bytes), size(scope.peak),
    scope.budget > 0 && [html("meter", { value: scope.bytes, max: scope.budget, "aria-label": "Share of the budget" }), ` ${size(scope.budget)}`],
  ];
  const held = data.findings.rows.filter((finding) => finding.process === index && finding.kind === "held-after-close");
  return scopes.rows.length > 0 && [html("h2", "Scopes"), html("div.card", { id: "scopes" }, asOf(process),
    table(["Scope", "Objects", "Live", "Peak", "Budget"], scopes.rows.map(row)), leftOut(scopes),
    held.map((finding) => html("details", { open: held.length <= OPEN_FINDINGS && "" }, html("summary", finding.headline), tree(finding.related))))];
}

function residencySection(process) {
  const { residency } = process;
  const inEach = (one, show) => one.spaces.map((part) => html("div", show(part), on(part.space)));
  const live = (part) => [
    part.budget > 0 && [html("meter", { value: part.live, max: part.budget, "aria-label": "Share of the budget" }), " "],
    size(part.live), part.budget > 0 && ` of ${size(part.budget)}`,
    part.unreturned > 0 && html("span.bad", html("span.tag", ` ${size(part.unreturned)} not returned`)),
  ];
  const row = (one) => [
    one.whole ? html("b", one.title) : [html("span.faint", "\u2514 "), one.title],
    inEach(one, live), inEach(one, (part) => size(part.size)), inEach(one, (part) => size(part.peak)), ...one.counts.map(commas),
  ];
  return residency.rows.length > 0 && [html("h2", "Models on demand"), html("div.card", { id: "residency" }, asOf(process),
    table(["Model", "Live", "Size", "Peak", "Hits", "Waits", "Loads", "Evictions", "Failures"], residency.rows.map(row)), leftOut(residency))];
}

function objectsSection(process) {
  const { holdings, models } = process;
  const row = (one) => [[one.type, on(one.space)], commas(one.count), one.bytes ? size(one.bytes) : "-", one.borrowed ? size(one.borrowed) : "-", one.accuracy];
  return holdings.rows.length > 0 && [html("h2", "Live objects"),
    html("div.card", { id: "objects" }, asOf(process),
      table(["Type", "Count", "Bytes", "Borrowed", "Accuracy"], holdings.rows.map(row)), leftOut(holdings), tree(models))];
}

// The reader's choices with the gaps filled in, and with the range as two indices into the process's moments.
function viewOf({ seconds, settled, profile }) {
  // A leak shows best as growth after warm-up.
  const warm = Math.floor(settled / 3);
  const growing = profile.stacks.some((stack) => stack.leaking && bytesAt(stack, settled) > bytesAt(stack, warm));
  const to = chosen.to === null ? settled : nearestMoment(seconds, chosen.to);
  let from = chosen.from === null ? (growing ? warm : 0) : nearestMoment(seconds, chosen.from);
  // Moments move apart as a run goes on, which must not close a narrow range.
  if (from >= to) from = chosen.from < chosen.to ? Math.max(0, to - 1) : to;
  const layers = [...new Set(profile.stacks.map(layerOf))].sort();
  const usual = profile.stacks.find((stack) => !stack.overlaps) ?? profile.stacks[0];
  const layer = layers.includes(chosen.layer) ? chosen.layer : usual && layerOf(usual);
  return { ...chosen, from, to, growth: chosen.growth ?? growing, layers, layer, labels: momentLabels(seconds) };
}

function processView(process) {
  const view = viewOf(process);
  // Once the reader is at work, a leak that turns up must not change what the graph measures.
  function choose(change) {
    Object.assign(chosen, { byReader: true, growth: view.growth, layer: view.layer, from: chosen.from ?? process.seconds[view.from] }, change);
    update(byId("process"), processView(process));
  }
  return [
    process.seconds.length > 0 && [html("h2", "Where the memory is"), html("div.card", { id: "timeline" }, timelineCard(process, view, choose))],
    view.layers.length > 0 && [html("h2", "Who allocated it"), html("div.card", { id: "flame" }, flameCard(process, view, choose))],
    residencySection(process), scopesSection(process), objectsSection(process), notes(process.notices),
  ];
}

const identityOf = (process) => `${process.host} ${process.pid} ${process.started} ${process.command}`;
const markOf = (process) => (process.leaks ? "LEAKS \u00b7 " : process.grows ? "GROWS \u00b7 " : "");

function chooseProcess(identity, byReader) {
  Object.assign(chosen, FOR_EACH_PROCESS, { process: identity, byReader });
}

// The page stays with a process for as long as the data has it. It leaves one that nobody chose for one that leaks.
function shownProcess() {
  const [first] = data.processes.rows;
  const kept = data.processes.rows.find((one) => identityOf(one) === chosen.process);
  if (kept && (chosen.byReader || markOf(kept) || !markOf(first))) return kept;
  chooseProcess(identityOf(first), false);
  return first;
}

function processMenu() {
  const option = (one) => [identityOf(one), `${markOf(one)}${one.name}: ${one.command} (${size(one.resident)} after ${time(one.duration)})`];
  const picker = menu("Process", data.processes.rows.map(option), chosen.process, (identity) => {
    chooseProcess(identity, true);
    showReport();
  });
  return html("section", { id: "processes" }, html("h2", "Process"), picker, leftOut(data.processes));
}

function facts() {
  const [first] = data.processes.rows;
  const count = data.processes.rows.length + data.processes.more;
  const findings = ["Findings", commas(data.findings.rows.length + data.findings.more)];
  if (count > 1) return figures([findings, ["Processes", commas(count)], ["Resident, in all", size(data.resident)]]);
  return figures([findings, ["Resident", size(first.resident)], ["Peak", size(first.peak)],
    [first.exited ? "Ran for" : "So far (no exit is recorded)", time(first.duration)], ["Process", `${first.name} on ${first.host}`]]);
}

function showReport() {
  const process = shownProcess();
  const [tone, verdict] = VERDICTS[data.verdict];
  showPage({ subject: data.processes.rows[0].command, tone, verdict, headline: data.explanation, facts: facts() },
    findingsSection(data.findings), data.processes.rows.length > 1 && processMenu(),
    html("section", { id: "process" }, processView(process)), notes(data.notices));
}

showReport();
