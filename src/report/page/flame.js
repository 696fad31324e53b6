// Who holds the memory, as a graph with the callers on top.
const ROW_HEIGHT = 23;
const NARROWEST_SHARE = 0.002;
const LISTED_SITES = 8;

// `steps` holds pairs of differences: in moments, then in bytes.
function bytesAt({ steps }, moment) {
  let bytes = 0;
  for (let at = 0, when = 0; at < steps.length && (when += steps[at]) <= moment; at += 2) bytes += steps[at + 1];
  return bytes;
}

const layerOf = (stack) => stack.space + (stack.overlaps ? ", overlapping" : "");

function sourceView(label, source) {
  const line = (text, at) =>
    html(source.first + at === source.line ? "div.blamed" : "div", html("span", `${source.first + at}`), text);
  return html("figure.source",
    html("figcaption.mono", label, source?.newer && html("span.faint", " (the file is newer than the recording)")),
    source && html("pre", { tabindex: 0 }, source.lines.map(line)));
}

function buildTree(profile, stacks, measure, ownOnly) {
  const make = (name, parent, more) => ({ name, parent, bytes: 0, leaked: 0, children: new Map(), ...more });
  const root = make("all", null);
  for (const stack of stacks) {
    const bytes = measure(stack);
    if (bytes <= 0) continue;
    const isOwn = (frame) => profile.frames[frame][1];
    const site = profile.frames[stack.frames[stack.site ?? 0]]?.[0];
    const frames = ownOnly && "site" in stack ? stack.frames.slice(stack.site).filter(isOwn) : stack.frames;
    const path = frames.map((frame) => [profile.frames[frame][0], isOwn(frame) ? "own" : "", profile.sources[frame]]).reverse();
    if (ownOnly && !("site" in stack) && path.length) path.splice(0, path.length - 1, ["runtime and libraries", ""]);
    let [node, blamed] = [root, false];
    for (const [name, style, source] of [[], ...path, [stack.type, "kind"]]) {
      if (name !== undefined) {
        if (!node.children.has(name)) node.children.set(name, make(name, node, { style }));
        node = node.children.get(name);
      }
      node.bytes += bytes;
      node.leaked += stack.leaking ? bytes : 0;
      // Callers are innocent, so the blame begins at the site.
      blamed ||= stack.leaking && name !== undefined && name === (site ?? stack.type);
      node.blamed ||= blamed;
      node.sampled ||= stack.sampled;
      node.source ??= source;
    }
  }
  return root;
}

// The graph hides a small site beside a large one, and splits a site among its callers.
function largestSites(profile, stacks, measure) {
  const sites = new Map();
  for (const stack of stacks) {
    const name = profile.frames[stack.frames[stack.site ?? 0]]?.[0] ?? "(no stack)";
    const id = `${name}\n${stack.type}`;
    const site = sites.get(id) ?? sites.set(id, { name, type: stack.type, bytes: 0 }).get(id);
    site.bytes += Math.max(0, measure(stack));
    site.leaking ||= stack.leaking;
    site.sampled ||= stack.sampled;
  }
  return [...sites.values()].filter((site) => site.bytes > 0).sort((a, b) => b.bytes - a.bytes);
}

const pathOf = (node) => (node.parent ? [...pathOf(node.parent), node.name] : []);

// Marks the matches, and a box too narrow to draw passes its mark up. Returns the bytes that match.
function search(node, query, narrowest) {
  const below = [...node.children.values()].map((child) => [child, search(child, query, narrowest)]);
  const matches = Boolean(query && node.parent) && node.name.toLowerCase().includes(query);
  node.marked = matches || below.some(([child, bytes]) => bytes > 0 && child.bytes < narrowest);
  return matches ? node.bytes : sum(below.map(([, bytes]) => bytes));
}

function flameGraph(process, range, growing) {
  const { profile, seconds } = process;
  const choice = (label, options) =>
    html("select", { "aria-label": label, onchange: rebuild }, options.map((text) => html("option", text)));
  const mode = choice("Measure", ["Live at the end of the range", "Growth within the range"]);
  const layers = [...new Set(profile.stacks.map(layerOf))];
  const layer = choice("Memory", layers.toSorted());
  const ownOnly = html("input", { type: "checkbox", checked: "", onchange: rebuild });
  const query = html("input.grow", { type: "search", placeholder: "Search functions, files and types", "aria-label": "Search", oninput: draw });
  const reset = html("button", { onclick: () => zoomTo(root) }, "Reset zoom");
  const graph = html("div.flame", { role: "group", "aria-label": "Flame graph", onkeydown: navigate });
  const summary = html("span.grow", { id: "flame-summary", role: "status" });
  const detail = html("div.detail");
  const source = html("div");
  const list = html("div", { id: "sites" });
  mode.selectedIndex = growing ? 1 : 0;
  layer.selectedIndex = layers.toSorted().indexOf(layerOf(profile.stacks.find((stack) => !stack.overlaps) ?? profile.stacks[0]));

  let root, zoomed, sites;
  let zoomPath = [];
  const boxes = new Map();
  const amount = (node) => `${node.sampled ? "about " : ""}${size(node.bytes)}`;

  function rebuild() {
    const measure = (stack) => bytesAt(stack, range.to) - (mode.selectedIndex ? bytesAt(stack, range.from) : 0);
    const stacks = profile.stacks.filter((stack) => layerOf(stack) === layers.toSorted()[layer.selectedIndex]);
    root = buildTree(profile, stacks, measure, ownOnly.checked);
    sites = largestSites(profile, stacks, measure);
    zoomed = zoomPath.reduce((node, name) => node?.children.get(name), root) ?? root;
    draw();
  }

  function zoomTo(node) {
    [zoomed, zoomPath] = [node, pathOf(node)];
    draw();
    boxes.get(node)?.focus();
  }

  function box(node, depth, left, share, above) {
    const text = `${node.name}: ${amount(node)}, ${((100 * node.bytes) / root.bytes).toFixed(1)}%${node.leaked ? `, ${size(node.leaked)} at leaking sites` : ""}`;
    const style = node.marked ? "match" : node.blamed && node.leaked > node.bytes / 2 ? "leak" : (node.style ?? "");
    const describe = () => replace(detail, html("span.mono", text));
    const button = html(`button.${style}${above ? ".above" : ""}`, {
      style: `top: ${depth * ROW_HEIGHT}px; left: ${100 * left}%; width: ${100 * share}%`,
      tabindex: node === zoomed ? 0 : -1, "aria-label": text,
      onclick: () => zoomTo(node), onpointerenter: describe, onfocus: describe,
    }, share > 0.02 && [node.name, share > 0.3 && `  \u00b7  ${amount(node)}`]);
    boxes.set(node, Object.assign(button, { node, depth }));
  }

  function layOut(node, depth, left) {
    box(node, depth, left, node.bytes / zoomed.bytes);
    for (const child of [...node.children.values()].sort((a, b) => b.bytes - a.bytes)) {
      if (child.bytes < NARROWEST_SHARE * zoomed.bytes) break;
      layOut(child, depth + 1, left);
      left += child.bytes / zoomed.bytes;
    }
  }

  function draw() {
    const matched = search(root, query.value.toLowerCase(), NARROWEST_SHARE * zoomed.bytes);
    boxes.clear();
    const depth = pathOf(zoomed).length;
    for (let node = zoomed.parent, at = depth - 1; node; node = node.parent) box(node, at--, 0, 1, true);
    if (root.bytes) layOut(zoomed, depth, 0);
    replace(graph, [...boxes.values()]);
    graph.style.height = `${Math.max(0, ...[...boxes.values()].map((button) => button.depth + 1)) * ROW_HEIGHT}px`;
    const [from, to] = [time(seconds[range.from]), time(seconds[range.to])];
    const total = root.bytes ? amount(root) : "nothing";
    replace(summary, html("b", mode.selectedIndex ? `Grew from ${from} to ${to}: ${total}` : `Live at ${to}: ${total}`),
      query.value && (matched ? `; ${size(matched)} matches the search` : "; nothing matches the search"));
    replace(detail, html("span.faint", "Click a box to zoom. By keyboard: arrows move, Enter zooms, Escape resets."));
    replace(source, zoomed.source && sourceView(zoomed.name, zoomed.source));
    const listed = sites.filter((site) => `${site.name} ${site.type}`.toLowerCase().includes(query.value.toLowerCase()));
    const row = (site) => [[html("span.mono", site.name), site.leaking && html("span.tag.bad", " leak")], site.type, amount(site)];
    replace(list, listed.length > 0 && table(["Largest sites", "Type", mode.selectedIndex ? "Growth" : "Live"], listed.slice(0, LISTED_SITES).map(row)));
    reset.disabled = zoomed === root;
  }

  function navigate(event) {
    const { node, depth } = event.target;
    const all = [...boxes.values()];
    const level = all.filter((button) => button.depth === depth);
    const beside = (step) => level[level.indexOf(event.target) + step]?.focus();
    const action = {
      ArrowUp: () => boxes.get(node.parent)?.focus(),
      ArrowDown: () => all.find((button) => button.node.parent === node)?.focus(),
      ArrowLeft: () => beside(-1),
      ArrowRight: () => beside(1),
      Escape: () => zoomTo(root),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  const colours = key([["leak", "leaking"], ["own", "your code"], ["foreign", "libraries"], ["kind", "type"]]);
  const node = html("div.card", { id: "flame" },
    html("div.row", mode, layers.length > 1 && layer, html("label", ownOnly, " Only your code"), query, reset),
    html("p.row", summary, colours), graph, detail, source, list);
  return { node, rebuild };
}
