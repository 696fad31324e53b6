// What a profile's stacks add up to: a tree of callers, a list of sites, and the matches of a search.

// `steps` holds pairs of differences: in moments, then in bytes.
function bytesAt({ steps }, moment) {
  let bytes = 0;
  for (let at = 0, when = 0; at < steps.length && (when += steps[at]) <= moment; at += 2) bytes += steps[at + 1];
  return bytes;
}

const layerOf = (stack) => stack.space + (stack.overlaps ? ", overlapping" : "");
const siteOf = (profile, stack) => profile.frames[stack.frames[stack.site ?? 0]]?.[0];

// The boxes of one stack, outermost first, down to its type.
function boxesOf(profile, stack, ownOnly) {
  const isOwn = (frame) => profile.frames[frame][1];
  const frames = ownOnly && "site" in stack ? stack.frames.slice(stack.site).filter(isOwn) : stack.frames;
  const boxes = frames.map((frame) => ({ name: profile.frames[frame][0], style: isOwn(frame) ? "own" : "", source: profile.sources[frame] })).reverse();
  if (ownOnly && !("site" in stack) && boxes.length) boxes.splice(0, boxes.length - 1, { name: "runtime and libraries", style: "" });
  return [...boxes, { name: stack.type, style: "kind" }];
}

// Here and below, a use is a stack with the `bytes` that it counts for and its `boxes`.
function buildTree(profile, uses) {
  const make = (name, parent, style) => ({ name, parent, style, bytes: 0, leaked: 0, children: new Map() });
  const root = make("all", null, "");
  for (const { stack, bytes, boxes } of uses) {
    const site = siteOf(profile, stack) ?? stack.type;
    let [node, blamed] = [root, false];
    for (const { name, style, source } of [{}, ...boxes]) {
      if (name !== undefined) {
        if (!node.children.has(name)) node.children.set(name, make(name, node, style));
        node = node.children.get(name);
      }
      node.bytes += bytes;
      node.leaked += stack.leaking ? bytes : 0;
      // Callers are innocent, so the blame begins at the site.
      blamed ||= stack.leaking && name === site;
      node.blamed ||= blamed;
      node.sampled ||= stack.sampled;
      node.source ??= source;
    }
  }
  return root;
}

const pathOf = (node) => (node.parent ? [...pathOf(node.parent), node.name] : []);
const bytesOf = (list) => sum(list.map((one) => one.bytes));

// The graph hides a small site beside a large one, and splits a site among its callers.
function largestSites(profile, uses) {
  const sites = new Map();
  for (const { stack, bytes } of uses) {
    const name = siteOf(profile, stack) ?? "(no stack)";
    const id = `${name}\n${stack.type}`;
    const site = sites.get(id) ?? sites.set(id, { name, type: stack.type, bytes: 0 }).get(id);
    site.bytes += bytes;
    site.leaking ||= stack.leaking;
    site.sampled ||= stack.sampled;
  }
  return [...sites.values()].sort((a, b) => b.bytes - a.bytes);
}

// The uses that match in a box, and those that match in a frame that has no box. One use can be in both.
function searchUses(profile, uses, matches) {
  const matchingFrames = profile.frames.map(([name]) => matches(name));
  const isHidden = (use, frame) => !use.boxes.some((box) => box.name === profile.frames[frame][0]);
  const drawn = uses.filter((use) => use.boxes.some((box) => matches(box.name)));
  const hidden = uses.filter((use) => use.stack.frames.some((frame) => matchingFrames[frame] && isHidden(use, frame)));
  return { drawn, hidden, all: [...new Set([...drawn, ...hidden])] };
}

// A box too narrow to draw passes its mark up. Returns whether anything here or below matches.
function markMatches(node, matches, narrowest) {
  const matching = [...node.children.values()].filter((child) => markMatches(child, matches, narrowest));
  const itself = Boolean(node.parent) && matches(node.name);
  node.marked = itself || matching.some((child) => child.bytes < narrowest);
  return itself || matching.length > 0;
}
