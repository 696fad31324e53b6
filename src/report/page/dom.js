// Makes elements, and brings those on the page up to date without disturbing the reader.

// Strings become text nodes, so nothing in the data is ever read as markup.
// `key` tells siblings apart across updates, and is no attribute.
function fill(node, attributes, children) {
  node.handlers = [];
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.handlers.push(name);
    if (name.startsWith("on") || name === "key") node[name] = value;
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

function morphChildren(parent, fresh) {
  const identity = (node) => `${node.nodeName} ${node.key ?? (node.id || node.classList?.[0])}`;
  const spare = new Map();
  for (const old of [...parent.childNodes].reverse()) {
    const name = identity(old);
    (spare.get(name) ?? spare.set(name, []).get(name)).push(old);
  }
  const children = [...fresh.childNodes].map((child) => {
    const old = spare.get(identity(child))?.pop();
    return old ? morph(old, child) : child;
  });
  for (const old of [...spare.values()].flat()) old.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// Nodes are changed, not replaced, so focus, selected text, scrolling, open menus and a drag all survive.
function morph(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  const controls = { INPUT: ["value", "checked"], SELECT: ["value"] }[old.nodeName] ?? [];
  const properties = [...controls, "handlers", ...old.handlers, ...fresh.handlers].map((name) => [name, fresh[name]]);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Only the reader opens and closes details.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  for (const [name, value] of properties) if (old[name] !== value) old[name] = value;
  return old;
}

// Makes `node` hold the like of `children`, which must be newly made.
function update(node, ...children) {
  const focused = document.activeElement;
  morphChildren(node, html("div", children));
  // A node that changes places loses the focus.
  if (focused !== document.activeElement) focused?.focus({ preventScroll: true });
}

const byId = (id) => document.getElementById(id);
