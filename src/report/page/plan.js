const VERDICTS = { fits: ["good", "Fits"], packed: ["plain", "Packed"], "too-large": ["bad", "Does not fit"], unknown: ["warn", "Not known"] };
const MODEL_PARTS = [["weights", "c0", "weights"], ["kv", "c2", "KV cache"], ["compute", "c3", "compute (an estimate)"]];
const BUFFER_COLOURS = ["c0", "c2", "c3", "c5", "c8", "c6"];
const LISTED_BUFFERS = 8;

// Time runs across and offsets up, with a rectangle for each buffer.
function packing(space) {
  const rectangles = space.rectangles.map(([id, lower, upper, offset, bytes]) => ({ id, lower, upper, offset, bytes }));
  const first = rectangles.reduce((least, one) => Math.min(least, one.lower), Infinity);
  const last = rectangles.reduce((most, one) => Math.max(most, one.upper), -Infinity);
  // A capacity far above the plan would flatten it.
  const capacity = space.capacity !== null && space.capacity <= 2 * space.required ? space.capacity : null;
  const highest = Math.max(space.required, capacity, 1) * 1.06;
  const [left, margin] = [70, 22];
  let [from, to] = [first, last];
  const x = (moment) => left + ((moment - from) / (to - from)) * (canvas.clientWidth - left - margin);
  const y = (bytes) => (1 - bytes / highest) * (canvas.clientHeight - margin);
  const describe = (one) => `${one.id}: ${size(one.bytes)} at offset ${commas(one.offset)}, live in [${one.lower}, ${one.upper})`;
  const matches = (one) => matcher(query.value)?.(one.id) ?? true;

  function draw() {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    const style = getComputedStyle(canvas);
    const colour = (name) => style.getPropertyValue(`--${name}`);
    const write = (text, across, down, align, tone = "faint") => Object.assign(pen, { textAlign: align, fillStyle: colour(tone) }).fillText(text, across, down);
    const rule = (bytes, tone, thickness) => Object.assign(pen, { fillStyle: colour(tone) }).fillRect(left, y(bytes) - thickness, width - left - margin, thickness);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    for (const [bytes, label] of sizeTicks(highest / 1.03)) {
      rule(bytes, "line", 1);
      write(label, left - 8, y(bytes) + 3, "right");
    }
    const labels = clamp(Math.floor((width - left - margin) / (pen.measureText(commas(Math.ceil(to))).width + 16)), 1, 10);
    for (const moment of ticks(from, to, labels).filter(Number.isInteger)) write(commas(moment), x(moment), height - 5, "center");
    if (capacity !== null) {
      Object.assign(pen, { fillStyle: colour("bad"), globalAlpha: 0.08 }).fillRect(left, 0, width - left - margin, y(capacity));
    }
    const colours = BUFFER_COLOURS.map(colour);
    rectangles.forEach((one, at) => {
      if (one.upper <= from || one.lower >= to) return;
      const [start, end] = [x(Math.max(one.lower, from)), x(Math.min(one.upper, to))];
      const [top, tall] = [y(one.offset + one.bytes), y(0) - y(one.bytes)];
      const inset = (length) => (length > 3 ? length - 1 : Math.max(length, 0.3));
      Object.assign(pen, { fillStyle: colours[at % colours.length], globalAlpha: matches(one) ? 1 : 0.12 });
      pen.fillRect(start, top, inset(end - start), inset(tall));
      if (tall > 15 && end - start > 24 && pen.measureText(one.id).width < end - start - 8) {
        Object.assign(pen, { fillStyle: "#0b1018", textAlign: "left" }).fillText(one.id, start + 4, top + 12);
      }
    });
    pen.globalAlpha = 1;
    if (space.required >= (capacity ?? 0)) write(`needs ${size(space.required)}`, left + 4, y(space.required) - 6, "left", "text");
    if (capacity === null) return;
    rule(capacity, "bad", 2);
    const label = `capacity ${size(capacity)}`;
    const length = pen.measureText(label).width + 12;
    pen.fillRect(width - margin - length, y(capacity) - 18, length, 18);
    write(label, width - margin - 6, y(capacity) - 5, "right", "card");
  }

  function zoom(factor, centre = (from + to) / 2) {
    const span = clamp((to - from) * factor, 1, last - first);
    from = clamp(centre - span / 2, first, last - span);
    to = from + span;
    update(detail, `Times ${commas(Math.floor(from))} to ${commas(Math.ceil(to))}`);
    draw();
  }
  const pan = (share) => zoom(1, (from + to) / 2 + share * (to - from));
  const momentAt = (event) => from + ((event.offsetX - left) / (x(to) - left)) * (to - from);

  const detail = html("div.detail", { role: "status" }, html("span.faint", "Time runs across, offsets up. Point at a buffer; click to zoom in."));
  const canvas = html("canvas.packing", {
    role: "img", "aria-label": `The packing: ${space.headline}`,
    onclick: (event) => zoom(0.4, momentAt(event)),
    onpointermove(event) {
      const [moment, offset] = [momentAt(event), (1 - event.offsetY / y(0)) * highest];
      const under = rectangles.find((one) => one.lower <= moment && moment < one.upper && one.offset <= offset && offset < one.offset + one.bytes);
      if (under) update(detail, describe(under));
    },
  });
  const query = html("input.grow", {
    type: "search", placeholder: "Search buffers", "aria-label": "Search",
    oninput() {
      const found = rectangles.filter(matches);
      update(detail, found.length === 1 ? describe(found[0]) : `${commas(found.length)} match`);
      draw();
    },
  });
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  const buttons = [["Earlier", () => pan(-0.5)], ["Later", () => pan(0.5)], ["Zoom in", () => zoom(0.4)], ["Reset zoom", () => zoom(Infinity)]];
  const atPeak = rectangles.filter((one) => one.lower <= space.peak && space.peak < one.upper).sort((a, b) => b.bytes - a.bytes);
  const unlisted = atPeak.splice(LISTED_BUFFERS);
  return [
    html("p.row", query, buttons.map(([label, onclick]) => html("button", { onclick }, label))), canvas, detail,
    space.drawn < space.buffers && html("p.faint", `The ${commas(space.drawn)} largest buffers are drawn; --format csv places them all.`),
    html("details", { open: "" }, html("summary", `The largest at the peak, time ${space.peak}`),
      table(["Buffer", "Size", "Offset", "Live in"], atPeak.map((one) => [one.id, size(one.bytes), commas(one.offset), `[${one.lower}, ${one.upper})`])),
      unlisted.length > 0 && html("p.faint", `and ${commas(unlisted.length)} more, with ${size(sum(unlisted.map((one) => one.bytes)))}`)),
  ];
}

function spaceCard(space) {
  return html("section.card", data.spaces.rows.length > 1 && html("h3", space.headline),
    figures([["Needs", size(space.required)], space.capacity !== null && ["Capacity", size(space.capacity)], ["Lower bound", size(space.bound)],
      ["Buffers", commas(space.buffers)], ["Smallest possible", space.optimal ? "yes, proven" : "not proven"]]),
    space.rectangles.length > 0 && packing(space));
}

function deviceBars({ spaces, flags }) {
  // A host with plenty to spare must not flatten the devices, so the scale follows what is needed.
  const most = Math.max(1, ...spaces.map((space) => Math.max(space.required_bytes, Math.min(space.capacity_bytes, 2 * space.required_bytes))));
  const share = (bytes) => `${(100 * Math.min(bytes, most)) / most}%`;
  const bar = (space) => html("div.device",
    html("div", html("b", space.name), html("div.faint", plural(space.layers, "layer"))),
    html("div.bar", { role: "img", "aria-label": `${size(space.required_bytes)} of ${size(space.capacity_bytes)}` },
      html(space.capacity_bytes > most ? "div.room.longer" : "div.room", { style: `width: ${share(space.capacity_bytes)}` }),
      MODEL_PARTS.map(([part, colour, label]) =>
        html("div", { style: `width: ${share(space.parts[part] ?? 0)}; background: var(--${colour})`, title: `${label}: ${size(space.parts[part] ?? 0)}` })),
      space.short_bytes > 0 && html("div.excess", { style: `left: ${share(space.capacity_bytes)}; width: ${share(space.short_bytes)}` }),
      space.capacity_bytes <= most && html("div.limit", { style: `left: ${share(space.capacity_bytes)}`, title: "capacity" })),
    html("div", `${space.parts.kv === null ? "at least " : ""}${size(space.required_bytes)} of ${size(space.capacity_bytes)}`,
      space.short_bytes > 0 && html("div.over", `${size(space.short_bytes)} short`)));
  // A line must not break at a flag's dash.
  const words = html("code", flags.split(" ").map((word, at) => [at > 0 && " ", html("span", word)]));
  return [spaces.map(bar), data.model.accuracy.kv !== "unknown" && html("p.faint", "For llama.cpp: ", words)];
}

function modelSections(model) {
  const known = (bytes) => (bytes === null ? "unknown" : size(bytes));
  const row = (space) => [space.name, ...MODEL_PARTS.map(([part]) => known(space.parts[part])), size(space.capacity_bytes)];
  const hopeless = data.verdict === "too-large" && model.remedies.length === 0 && model.accuracy.kv !== "unknown";
  return [
    html("h2", "What each device needs"),
    html("section.card", key([...MODEL_PARTS.map(([, colour, label]) => [colour, label]), ["text", "capacity"]]), deviceBars(model),
      table(["Device", "Weights", "KV cache", "Compute", "Capacity"], model.spaces.map(row)), model.notes.map((text) => html("p", text))),
    hopeless && html("p", "No setting that tenure tried would fit. It needs more memory, or a smaller quantisation."),
    model.remedies.length > 0 && html("h2", model.remedies.length > 1 ? "It would fit with any one of" : "It would fit with"),
    model.remedies.map((remedy) => html("section.card", html("h3", remedy.summary), deviceBars(remedy))),
  ];
}

// Only a space with a capacity can be said to fit.
function packingHeadline({ spaces, verdict, unlimited }) {
  const count = spaces.rows.length + spaces.more;
  if (count === 0) return "There is nothing to place";
  if (count > 1 && verdict === "packed") return `${commas(count)} spaces are packed`;
  if (count === 1 || verdict !== "fits") return spaces.rows[0].headline;
  if (unlimited === 0) return `All ${commas(count)} spaces fit`;
  return `${plural(count - unlimited, "space")} ${count - unlimited === 1 ? "fits" : "fit"}; no capacity was given for ${commas(unlimited)} more`;
}

const [tone, verdict] = VERDICTS[data.verdict];
if (data.model) {
  const { ctx, ubatch, flash_attn: flash } = data.model.settings;
  const facts = figures([["Architecture", data.model.architecture], ["Context", commas(ctx)], ["Micro-batch", commas(ubatch)], ["Flash attention", flash ? "on" : "off"]]);
  showPage({ subject: data.file, tone, verdict, headline: data.headline, facts }, modelSections(data.model));
} else {
  const facts = data.verdict === "packed" && data.unlimited > 0 && html("p.faint", "No capacity was given. To learn whether it fits, add --capacity SIZE.");
  showPage({ subject: data.file, tone, verdict, headline: packingHeadline(data), facts },
    html("h2", "The packing"), data.spaces.rows.map(spaceCard), leftOut(data.spaces));
}
