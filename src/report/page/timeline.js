// The account of each space as a stacked chart, on which a range of time is chosen.
const PART_COLOURS = {
  engine_objects: "c0", engine_caches: "c1", tenure_pool: "c2", malloc_live: "c3", driver_allocations: "c3",
  other_spaces: "c10",
  malloc_free: "c4", managed_heap: "c5", thread_stacks: "c6", mapped_files: "c7", other_mappings: "c8",
};
const colourOf = (part) => PART_COLOURS[part.name] ?? "c9";

// In seconds, since newer data has other moments: the time under the pointer, and where a drag began.
const pointer = { over: null, anchor: null };

// "9.9 s", "2 min 5 s" or "3 d 4 h 12 min", to the nearest `step` of milliseconds.
function momentLabel(second, step) {
  let rest = Math.round((1000 * second) / step) * step;
  const words = [];
  for (const [length, unit] of [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"]]) {
    if (words.length || rest >= length || step === length) words.push(`${Math.floor(rest / length)} ${unit}`);
    rest %= length;
  }
  if (step < 60_000) words.push(`${(rest / 1000).toFixed(4 - `${step}`.length)} s`);
  return words.join(" ");
}

// As coarse as they can be while no two read alike.
function momentLabels(seconds) {
  const coarsest = seconds.at(-1) < 120 ? 100 : seconds.at(-1) < 7200 ? 1000 : 60_000;
  const labelsAt = (step) => seconds.map((second) => momentLabel(second, step));
  const areDistinct = (step) => new Set(labelsAt(step)).size === new Set(seconds).size;
  return labelsAt([60_000, 1000, 100, 10].find((step) => step <= coarsest && areDistinct(step)) ?? 1);
}

function nearestMoment(seconds, second) {
  const distances = seconds.map((one) => Math.abs(one - second));
  return distances.indexOf(Math.min(...distances));
}

// Places are percentages, and only the areas are stretched, so that text keeps its size at any width.
function accountChart(account, seconds, view, chooseRange, redraw) {
  const totals = seconds.map((_, at) => sum(account.parts.map((part) => part.bytes[at])));
  const highest = Math.max(1, ...totals) * 1.1;
  const span = seconds.at(-1) - seconds[0] || 1;
  const x = (second) => +((100 * (second - seconds[0])) / span).toFixed(2);
  const y = (bytes) => +(100 - (100 * bytes) / highest).toFixed(2);

  // What seldom changes lies at the bottom, so that what grows has a level floor.
  let floor = seconds.map(() => 0);
  const areas = account.parts.toReversed().map((part) => {
    const points = (values) => values.map((bytes, at) => `${x(seconds[at])},${y(bytes)}`);
    const below = points(floor).reverse();
    floor = floor.map((bytes, at) => bytes + part.bytes[at]);
    return svg("polygon", { points: [...points(floor), ...below].join(" "), fill: `var(--${colourOf(part)})` });
  });
  const [scale, unit] = timeUnit(seconds.at(-1));
  const sizeAxis = sizeTicks(highest).map(([bytes, label]) => [
    svg("line", { class: "grid", x2: "100%", y1: `${y(bytes)}%`, y2: `${y(bytes)}%` }),
    svg("text", { x: -8, y: `${y(bytes)}%`, dy: 4, "text-anchor": "end" }, label),
  ]);
  const timeAxis = ticks(seconds[0] / scale, seconds.at(-1) / scale, 8).map((value, at, all) =>
    svg("text", { class: all.length > 5 && at % 2 === 1 && "minor", x: `${x(value * scale)}%`, y: "100%", dy: 18, "text-anchor": "middle" },
      `${value} ${value === 1 && unit === "days" ? "day" : unit}`));

  const told = pointer.over === null ? view.to : nearestMoment(seconds, pointer.over);
  const edge = (at) => svg("line", { class: "edge", x1: `${x(seconds[at])}%`, x2: `${x(seconds[at])}%`, y2: "102%" });
  // A bracket marks the range: any tint would look like one of the parts.
  const [start, end] = [x(seconds[view.from]), x(seconds[view.to])];
  const band = svg("rect", { class: "band", x: `${start}%`, width: `${(end - start).toFixed(2)}%`, y: -2, height: 4, rx: 2 });

  function secondAt({ currentTarget, clientX }) {
    const box = currentTarget.firstChild.getBoundingClientRect();
    return seconds[0] + (span * (clientX - box.left)) / box.width;
  }
  const title = account.space === "host" ? "Resident memory" : `Memory on ${account.space}`;
  const plot = html("div.plot", {
    onpointerdown(event) {
      if (event.button !== 0) return;
      pointer.anchor = secondAt(event);
      event.currentTarget.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      pointer.over = secondAt(event);
      const [from, to] = [pointer.anchor ?? pointer.over, pointer.over].map((second) => nearestMoment(seconds, second));
      if (from === to) redraw();
      else chooseRange(Math.min(from, to), Math.max(from, to));
    },
    onpointerup: () => (pointer.anchor = null),
    onpointercancel: () => (pointer.anchor = null),
    onpointerleave() {
      pointer.over = null;
      redraw();
    },
  }, svg("svg", { role: "img", "aria-label": `${title} over time` }, band, svg("g", {}, sizeAxis), svg("g", {}, timeAxis),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, areas), [view.from, view.to, told].map(edge)));

  const rows = account.parts.map((part) => [html("div.entry", swatch(colourOf(part)), part.label), size(part.bytes[told])]);
  const legend = html("div.legend", table([`At ${view.labels[told]}`, ""], [...rows, [html("b", "total"), html("b", size(totals[told]))]]));
  return html("div", { key: account.space },
    html("h3", title, account.capacity > 0 && html("span.faint", ` of ${size(account.capacity)}`)), html("div.chart", plot, legend));
}

function timelineCard(process, view, choose) {
  const { seconds, settled, accounts } = process;
  // A range that reaches the newest moment goes on following it.
  const chooseRange = (from, to) => choose({ from: seconds[from], to: to === settled ? null : seconds[to] });
  const redraw = () => update(byId("timeline"), timelineCard(process, view, choose));
  const longestLabel = Math.max(...view.labels.map((label) => label.length));
  const slider = (label, at, move) => html("label.slider", html("span", label),
    html("input", { type: "range", max: seconds.length - 1, value: at, "aria-label": label, "aria-valuetext": view.labels[at], oninput: ({ target }) => move(+target.value) }),
    html("output", { style: `width: ${longestLabel}ch` }, view.labels[at]));
  return [
    accounts.rows.filter((account) => account.parts.length).map((account) => accountChart(account, seconds, view, chooseRange, redraw)),
    leftOut(accounts),
    html("div.row", html("span.faint", "Drag across a chart to choose a range"),
      slider("From", view.from, (at) => chooseRange(at, Math.max(at, view.to))),
      slider("To", view.to, (at) => chooseRange(Math.min(at, view.from), at)),
      html("button", { onclick: () => chooseRange(0, settled) }, "Whole run")),
  ];
}
