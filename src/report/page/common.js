const data = JSON.parse(document.getElementById("data").textContent);

// Strings become text nodes, so nothing in the data is ever read as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

// html("p.faint", {title: "..."}, children...); the attributes may be left out.
function html(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const node = document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  return fill(node, attributes, children);
}

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replace(node, ...children) {
  node.replaceChildren();
  fill(node, {}, children);
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const commas = (number) => number.toLocaleString("en-US");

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
  const cells = (tag, values) => html("tr", values.map((value) => html(tag, value)));
  return html("table", cells("th", headings), rows.map((row) => cells("td", row)));
}

const figures = (pairs) =>
  html("dl.figures", pairs.filter(Boolean).map(([name, value]) => html("div", html("dt", name), html("dd", value))));

function showPage({ subject, tone, verdict, headline, facts }, ...sections) {
  document.title = `${verdict}: ${subject} - tenure`;
  document.body.append(
    html("header.brand", html("b", "tenure"), html("span.mono", subject)),
    html("main", html(`section.card.verdict.${tone}`, html("div.tag", verdict), html("h1", headline), facts), sections),
    html("footer.faint", `Made by tenure ${data.version}`),
  );
}
