// Making and updating elements. Text from the data only ever becomes text nodes and attribute values.

const SVG_TAGS = new Set(["svg", "path", "circle", "title"]);

export const find = (selector) => document.querySelector(selector);

/** `tag("td.number", { title: "…" }, "12")`. The attributes are optional; null and false children are left out. */
export function tag(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const made = SVG_TAGS.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  made.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [attribute, value] of Object.entries(attributes)) {
    if (value != null && value !== false) made.setAttribute(attribute, value);
  }
  made.append(...children.flat().filter((child) => child != null && child !== false));
  return made;
}

/** Give `target` these children, changing only what differs, so that focus and scrolling survive. */
export function update(target, ...children) {
  updateChildren(target, tag("div", ...children));
}

function updateChildren(target, model) {
  const wanted = [...model.childNodes];
  while (target.childNodes.length > wanted.length) target.lastChild.remove();
  wanted.forEach((fresh, place) => {
    const old = target.childNodes[place];
    if (!old) return target.append(fresh);
    if (old.isEqualNode(fresh)) return;
    if (old.nodeName !== fresh.nodeName || !old.attributes) return old.replaceWith(fresh);
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
    updateChildren(old, fresh);
  });
}

export function holdsSelection(target) {
  const selection = getSelection();
  return !selection.isCollapsed && selection.containsNode(target, true);
}
