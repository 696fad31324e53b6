// Who holds the memory, as a graph with the callers on top, and as a list of sites.
const ROW_HEIGHT = 23;
const NARROWEST_SHARE = 0.002;
const FIRST_SITES = 8;
const FURTHER_SITES = 100;

const amount = (node) => `${node.sampled ? "about " : ""}${size(node.bytes)}`;
const amountOf = (list) => amount({ bytes: bytesOf(list), sampled: list.some((one) => one.sampled) });

function sourceView(label, source) {
  const line = (text, at) =>
    html(source.first + at === source.line ? "div.blamed" : "div", html("span", `${source.first + at}`), text);
  return html("figure.source",
    html("figcaption.mono", label, source?.newer && html("span.faint", " (the file is newer than the recording)")),
    source && html("pre", { tabindex: 0 }, source.lines.map(line)));
}

function flameGraph(root, zoomed, choose) {
  const places = [];
  const place = (node, depth, left, share, above) => places.push({ node, depth, left, share, above });
  function layOut(node, depth, left) {
    place(node, depth, left, node.bytes / zoomed.bytes);
    for (const child of [...node.children.values()].sort((a, b) => b.bytes - a.bytes)) {
      if (child.bytes < NARROWEST_SHARE * zoomed.bytes) break;
      layOut(child, depth + 1, left);
      left += child.bytes / zoomed.bytes;
    }
  }
  const zoomDepth = pathOf(zoomed).length;
  for (let node = zoomed.parent, at = zoomDepth - 1; node; node = node.parent) place(node, at--, 0, 1, true);
  if (root.bytes) layOut(zoomed, zoomDepth, 0);

  const keyOf = (node) => JSON.stringify(pathOf(node));
  function focus(node) {
    const wanted = node && keyOf(node);
    [...byId("graph").children].find((button) => button.key === wanted)?.focus();
  }
  function zoomTo(node) {
    choose({ zoom: pathOf(node) });
    focus(node);
  }

  function navigate(event, node, depth) {
    const level = places.filter((one) => one.depth === depth).map((one) => one.node);
    const action = {
      ArrowUp: () => focus(node.parent),
      ArrowDown: () => focus(places.find((one) => one.node.parent === node)?.node),
      ArrowLeft: () => focus(level[level.indexOf(node) - 1]),
      ArrowRight: () => focus(level[level.indexOf(node) + 1]),
      Escape: () => zoomTo(root),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  const descriptionOf = (node) =>
    `${node.name}: ${amount(node)}, ${((100 * node.bytes) / root.bytes).toFixed(1)}%${node.leaked ? `, ${size(node.leaked)} at leaking sites` : ""}`;

  function box({ node, depth, left, share, above }) {
    const style = node.marked ? "match" : node.blamed && node.leaked > node.bytes / 2 ? "leak" : node.style;
    const describe = () => update(byId("flame-detail"), html("span.mono", descriptionOf(node)));
    return html(`button.${style}${above ? ".above" : ""}`, {
      key: keyOf(node), style: `top: ${depth * ROW_HEIGHT}px; left: ${100 * left}%; width: ${100 * share}%`,
      tabindex: node === zoomed ? 0 : -1, "aria-label": descriptionOf(node),
      onclick: () => zoomTo(node), onkeydown: (event) => navigate(event, node, depth), onpointerenter: describe, onfocus: describe,
    }, share > 0.02 && [node.name, share > 0.3 && `  \u00b7  ${amount(node)}`]);
  }

  const rows = places.reduce((most, one) => Math.max(most, one.depth + 1), 0);
  const attended = document.querySelector("#graph > :hover") ?? document.querySelector("#graph > :focus");
  const described = attended && places.find((one) => keyOf(one.node) === attended.key)?.node;
  return [
    html("div.flame", { id: "graph", role: "group", "aria-label": "Flame graph", style: `height: ${rows * ROW_HEIGHT}px` }, places.map(box)),
    html("div.detail", { id: "flame-detail" }, described ? html("span.mono", descriptionOf(described))
      : html("span.faint", "Click a box to zoom. By keyboard: arrows move, Enter zooms, Escape resets.")),
  ];
}

function sitesTable(sites, { growth, listed }, choose) {
  const row = (site) => [[html("span.mono", site.name), site.leaking && html("span.tag.bad", " leak")], site.type, amount(site)];
  const rest = sites.slice(listed);
  return html("div", { id: "sites" },
    sites.length > 0 && table(["Largest sites", "Type", growth ? "Growth" : "Live"], sites.slice(0, listed).map(row)),
    rest.length > 0 && html("p.row", html("span.faint", `and ${plural(rest.length, "smaller site")}, with ${amountOf(rest)}`),
      html("button", { onclick: () => choose({ listed: listed + FURTHER_SITES }) }, rest.length > FURTHER_SITES ? `Show ${FURTHER_SITES} more` : "Show all")));
}

// Each place where the search matches out of sight, with a button that brings it into view.
function unseenMatches({ profile, view, zoomPath, found, usesIn, matches }, choose) {
  const inZoom = (use) => zoomPath.every((name, depth) => use.boxes[depth]?.name === name);
  const matchingIn = (layer, growth) => searchUses(profile, usesIn(layer, growth), matches).all;
  const hint = (uses, where, label, change) => uses.length > 0 &&
    html("p.row", { key: where }, html("span", `${amountOf(uses)} matches ${where}`), html("button", { onclick: () => choose(change) }, label));
  return [
    hint(found.hidden, "in library frames, which are hidden", "Show all frames", { ownOnly: false }),
    hint(found.drawn.filter((use) => !inZoom(use)), "outside the zoom", "Zoom out", { zoom: [] }),
    view.growth && found.all.length === 0 && hint(matchingIn(view.layer, false), "but did not grow", "Show what is live", { growth: false }),
    view.layers.filter((layer) => layer !== view.layer).map((layer) => hint(matchingIn(layer, view.growth), `in ${layer}`, `Show ${layer}`, { layer })),
  ];
}

function flameCard({ profile }, view, choose) {
  const usesIn = (layer, growth) => profile.stacks.filter((stack) => layerOf(stack) === layer)
    .map((stack) => ({ stack, sampled: stack.sampled, bytes: bytesAt(stack, view.to) - (growth ? bytesAt(stack, view.from) : 0) }))
    .filter((use) => use.bytes > 0).map((use) => ({ ...use, boxes: boxesOf(profile, use.stack, view.ownOnly) }));
  const uses = usesIn(view.layer, view.growth);
  const root = buildTree(profile, uses);
  const zoomed = view.zoom.reduce((node, name) => node?.children.get(name), root) ?? root;
  const matches = matcher(view.query);
  const found = matches && searchUses(profile, uses, matches);
  if (found) markMatches(root, matches, NARROWEST_SHARE * zoomed.bytes);

  const [from, to] = [view.labels[view.from], view.labels[view.to]];
  const total = root.bytes ? amount(root) : "nothing";
  const controls = html("div.row",
    menu("Measure", [["live", "Live at the end of the range"], ["growth", "Growth within the range"]], view.growth ? "growth" : "live",
      (measure) => choose({ growth: measure === "growth" })),
    view.layers.length > 1 && menu("Memory", view.layers.map((layer) => [layer, layer]), view.layer, (layer) => choose({ layer })),
    html("label", html("input", { type: "checkbox", checked: view.ownOnly && "", onchange: ({ target }) => choose({ ownOnly: target.checked }) }), " Only your code"),
    html("input.grow", {
      type: "search", value: view.query, placeholder: "Search functions, files and types", "aria-label": "Search",
      oninput: ({ target }) => choose({ query: target.value }),
    }),
    html("button", { disabled: zoomed === root && "", onclick: () => choose({ zoom: [] }) }, "Reset zoom"));
  return [
    controls,
    html("p.row",
      html("span.grow", { id: "flame-summary", role: "status" },
        html("b", view.growth ? `Grew from ${from} to ${to}: ${total}` : `Live at ${to}: ${total}`),
        found && (found.all.length ? `; ${amountOf(found.all)} matches the search` : "; none of it matches the search")),
      key([["leak", "leaking"], ["own", "your code"], ["foreign", "libraries"], ["kind", "type"]])),
    html("div", { id: "unseen" }, found && unseenMatches({ profile, view, zoomPath: pathOf(zoomed), found, usesIn, matches }, choose)),
    flameGraph(root, zoomed, choose),
    zoomed.source && sourceView(zoomed.name, zoomed.source),
    sitesTable(largestSites(profile, found ? found.all : uses), view, choose),
  ];
}
