// The account of each space as a stacked chart, on which a range of time is chosen.
const PART_COLOURS = {
  engine_objects: "c0", engine_caches: "c1", tenure_pool: "c2", malloc_live: "c3", driver_allocations: "c3",
  malloc_free: "c4", managed_heap: "c5", thread_stacks: "c6", mapped_files: "c7", other_mappings: "c8",
};
const colourOf = (part) => PART_COLOURS[part.name] ?? "c9";

function accountChart(account, seconds, range, choose) {
  const [width, height, left, top, bottom] = [780, 250, 62, 8, 228];
  const totals = seconds.map((_, at) => sum(account.parts.map((part) => part.bytes[at])));
  const highest = Math.max(1, ...totals) * 1.1;
  const span = seconds.at(-1) - seconds[0] || 1;
  const x = (second) => left + ((second - seconds[0]) / span) * (width - left - 24);
  const y = (bytes) => bottom - (bytes / highest) * (bottom - top);

  // What seldom changes lies at the bottom, so that what grows has a level floor.
  const parts = account.parts.toReversed();
  let floor = seconds.map(() => 0);
  const areas = parts.map((part) => {
    const points = (values) => values.map((bytes, at) => `${x(seconds[at]).toFixed(1)},${y(bytes).toFixed(1)}`);
    const below = points(floor).reverse();
    floor = floor.map((bytes, at) => bytes + part.bytes[at]);
    return svg("polygon", { points: [...points(floor), ...below].join(" "), fill: `var(--${colourOf(part)})` });
  });
  const [scale, unit] = timeUnit(seconds.at(-1));
  const axes = [
    sizeTicks(highest).map(([bytes, label]) => [
      svg("line", { class: "grid", x1: left, x2: x(seconds.at(-1)), y1: y(bytes), y2: y(bytes) }),
      svg("text", { x: left - 8, y: y(bytes) + 4, "text-anchor": "end" }, label),
    ]),
    ticks(seconds[0] / scale, seconds.at(-1) / scale, 8).map((value) =>
      svg("text", { x: x(value * scale), y: height - 5, "text-anchor": "middle" }, `${value} ${value === 1 && unit === "days" ? "day" : unit}`)),
  ];

  const overlay = svg("g", {});
  const legend = html("div.legend");
  const edge = (at) => svg("line", { class: "edge", x1: x(seconds[at]), x2: x(seconds[at]), y1: top, y2: bottom + 5 });
  // A bracket marks the range: any tint would look like one of the parts.
  const band = svg("rect", { class: "band", y: top - 2, height: 4, rx: 2 });
  function update(at = range.to) {
    fill(band, { x: x(seconds[range.from]), width: x(seconds[range.to]) - x(seconds[range.from]) }, []);
    replace(overlay, [range.from, range.to, at].map(edge));
    const rows = account.parts.map((part) => [html("div.entry", swatch(colourOf(part)), part.label), size(part.bytes[at])]);
    replace(legend, table([`At ${time(seconds[at])}`, ""], [...rows, [html("b", "total"), html("b", size(totals[at]))]]));
  }

  function momentAt(event) {
    const box = chart.getBoundingClientRect();
    const distances = seconds.map((second) => Math.abs(x(second) - ((event.clientX - box.left) / box.width) * width));
    return distances.indexOf(Math.min(...distances));
  }
  let anchor = null;
  const title = account.space === "host" ? "Resident memory" : `Memory on ${account.space}`;
  const chart = svg("svg", {
    viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} over time`,
    onpointerdown(event) {
      anchor = momentAt(event);
      chart.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      const at = momentAt(event);
      if (anchor === null) update(at);
      else if (at !== anchor) choose(Math.min(anchor, at), Math.max(anchor, at));
    },
    onlostpointercapture: () => (anchor = null),
    onpointerleave: () => update(),
  }, band, axes, areas, overlay);
  const capacity = account.capacity > 0 && html("span.faint", ` of ${size(account.capacity)}`);
  return { update, node: [html("h3", title, capacity), html("div.chart", chart, legend)] };
}

// Changes `range`, which holds two indices into the process's moments, and then calls `changed`.
function timeline(process, range, changed) {
  const { seconds, accounts } = process;
  const charts = accounts.rows.filter((account) => account.parts.length).map((one) => accountChart(one, seconds, range, choose));
  const sliders = [
    ["From", "from", (at) => choose(at, Math.max(at, range.to))],
    ["To", "to", (at) => choose(Math.min(at, range.from), at)],
  ].map(([label, end, move]) => {
    const input = html("input", { type: "range", max: seconds.length - 1, "aria-label": label, oninput: () => move(+input.value) });
    const output = html("output");
    function update() {
      input.value = range[end];
      output.value = input.ariaValueText = time(seconds[range[end]]);
    }
    return { update, node: html("label.slider", label, input, output) };
  });
  function choose(from, to) {
    Object.assign(range, { from, to });
    for (const view of [...charts, ...sliders]) view.update();
    changed();
  }
  choose(range.from, range.to);
  return html("div.card", { id: "timeline" }, charts.map((chart) => chart.node), leftOut(accounts),
    html("div.row", html("span.faint", "Drag across a chart to choose a range"), sliders.map((slider) => slider.node),
      html("button", { onclick: () => choose(0, process.settled) }, "Whole run")));
}
