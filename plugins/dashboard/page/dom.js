// Elements are built here and nowhere else. Strings become text nodes, so no
// name from the cluster is ever parsed as markup.

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const span = (className, ...children) => html("span", className, ...children);

// attributes is an object, or a string of class names. Children may be nested lists, or false.
function fill(element, attributes, children) {
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (value !== "") element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child !== false) element.append(child);
  }
  return element;
}

// show changes only what differs, so that selections, tooltips and scrolling outlast an update.
export function show(id, ...children) {
  patchChildren(document.getElementById(id), html("div", "", children));
}

function patchChildren(shown, wanted) {
  const olds = [...shown.childNodes];
  const news = [...wanted.childNodes];
  news.forEach((node, i) => (olds[i] ? patch(olds[i], node) : shown.append(node)));
  olds.slice(news.length).forEach((node) => node.remove());
}

function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return;
  // Whether a <details> is open is for the user to say.
  if (shown.open) wanted.open = true;
  if (shown.cloneNode().isEqualNode(wanted.cloneNode())) patchChildren(shown, wanted);
  else shown.replaceWith(wanted);
}

export function table(headings, rows) {
  return html("table", "",
    html("thead", "", html("tr", "", headings.map((heading) => html("th", "", heading)))),
    html("tbody", "", rows.map((cells) => html("tr", "", cells.map((cell) => html("td", "", cell))))));
}

export const bar = (fraction, colour) =>
  svg("svg", { class: `bar ${colour}`, "aria-hidden": true },
    svg("rect", { class: "track", width: "100%", height: "100%", rx: 3 }),
    svg("rect", { width: `${Math.min(100 * fraction, 100).toFixed(1)}%`, height: "100%", rx: 3 }));
