// What the report's page and the plan's share: units, axes, tables and the frame.
let data = JSON.parse(byId("data").textContent);

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const commas = (number) => number.toLocaleString("en-US");
const plural = (count, noun) => `${commas(count)} ${noun}${count === 1 ? "" : "s"}`;

function size(bytes) {
  if (bytes < 1024) return `${Math.round(bytes)} B`;
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), 6);
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}iB`;
}

function timeUnit(seconds) {
  return seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "min"] : seconds < 172800 ? [3600, "h"] : [86400, "days"];
}

function time(seconds) {
  const [scale, unit] = timeUnit(seconds);
  return `${(seconds / scale).toFixed(1)} ${unit}`;
}

// About `count` round values from `low` to `high`.
function ticks(low, high, count) {
  const rough = (high - low) / count || 1;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * ([1, 2, 5].find((factor) => decade * factor >= rough) ?? 10);
  const values = Array.from({ length: count + 1 }, (_, at) => (Math.ceil(low / step) + at) * step);
  return values.filter((value) => value <= high).map((value) => +value.toPrecision(12));
}

function sizeTicks(highest) {
  // A unit that the axis has at least three of, so that the marks are whole numbers.
  const power = clamp(Math.floor(Math.log2(highest / 3) / 10), 0, 6);
  const name = power ? `${"KMGTPE"[power - 1]}iB` : "B";
  return ticks(0, highest / 1024 ** power, 6).filter(Number.isInteger).map((value) => [value * 1024 ** power, `${value} ${name}`]);
}

const swatch = (colour) => html("span.swatch", { style: `background: var(--${colour})` });
const key = (entries) => html("div.row.faint", entries.map(([colour, label]) => html("span", swatch(colour), label)));

// Lists come as {rows, more}: the page is bounded, and says what it leaves out.
const leftOut = (list) => list.more > 0 && html("p.faint", `and ${commas(list.more)} more; --format json has them all`);

function table(headings, rows) {
  // A figure stays on one line; a long name may not.
  function cell(tag, value) {
    const node = html(tag, value);
    node.classList.toggle("long", node.textContent.length > 24);
    return node;
  }
  const cells = (tag, values) => html("tr", values.map((value) => cell(tag, value)));
  return html(headings.length > 2 ? "table.wide" : "table", cells("th", headings), rows.map((row) => cells("td", row)));
}

// `options` holds pairs of a value and its text.
const menu = (label, options, chosen, changed) =>
  html("select", { key: label, "aria-label": label, onchange: ({ target }) => changed(target.value) },
    options.map(([value, text]) => html("option", { key: value, value, selected: value === chosen && "" }, text)));

// Whether a text matches what was typed, or null if nothing was.
function matcher(typed) {
  const query = typed.trim().toLowerCase();
  return query ? (text) => text.toLowerCase().includes(query) : null;
}

const figures = (pairs) =>
  html("dl.figures", pairs.filter(Boolean).map(([name, value]) => html("div", html("dt", name), html("dd", value))));

const page = document.body.appendChild(html("div"));

function showPage({ subject, tone, verdict, headline, facts }, ...sections) {
  document.title = `${verdict}: ${subject} - tenure`;
  update(page,
    html("header.brand", html("b", "tenure"), html("span.mono", subject)),
    html("main", html(`section.card.verdict.${tone}`, html("div.tag", verdict), html("h1", headline), facts), sections),
    html("footer.faint", `Made by tenure ${data.version}`),
  );
}
