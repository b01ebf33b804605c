// The two pictures, in plain SVG: links between products, and a line of recent values.

import { tag } from "./dom.js";
import { nameOf, product } from "./parts.js";
import { counted, times } from "./words.js";

const ROW = 24; // The height of a row of .links in page.css.
const WIDTH = 84;

/** The products of some pairs, in groups that links join. Within a group, neighbours come close together. */
function groupsOf(pairs) {
  const neighbours = new Map();
  for (const { items } of pairs) {
    items.forEach((item, side) => neighbours.set(item, [...(neighbours.get(item) ?? []), items[1 - side]]));
  }
  const seen = new Set();
  const from = (item) => (seen.has(item) ? [] : seen.add(item) && [item, ...neighbours.get(item).flatMap(from)]);
  return [...neighbours.keys()].map(from).filter((group) => group.length);
}

/** An arc diagram: every name has a row of its own, so long names never overlap, on any width. */
export function links({ patterns, labels }) {
  const groups = groupsOf(patterns);
  const places = new Map();
  let y = ROW / 2;
  groups.forEach((group, number) => {
    for (const item of group) places.set(item, { y: (y += ROW) - ROW, colour: `c${number % 6}` });
    y += ROW / 2;
  });
  const most = Math.max(...patterns.map(({ count }) => count));
  const arc = ({ items, count, affinity }) => {
    const [top, bottom] = items.map((item) => places.get(item).y).sort((a, b) => a - b);
    const [x, height] = [WIDTH - 6, (bottom - top) / 2];
    const d = `M${x},${top} A${Math.min(x - 4, 8 + 0.7 * height)},${height} 0 0 0 ${x},${bottom}`;
    const text = `${items.map((item) => nameOf(item, labels)).join(" + ")}: ${counted(count, "basket")}, ${times(affinity)} chance`;
    return tag(`path.${places.get(items[0]).colour}`, { d, "stroke-width": 1 + (4 * count) / most }, tag("title", text));
  };
  const dots = [...places.values()].map(({ y, colour }) => tag(`circle.${colour}`, { cx: WIDTH - 6, cy: y, r: 4 }));
  return tag(
    "div.links",
    tag("svg", { width: WIDTH, height: y - ROW, role: "img", "aria-label": "Arcs join products that sell together" }, patterns.map(arc), dots),
    tag("div", groups.map((group) => tag("ul", group.map((item) => tag("li", product(item, labels)))))),
  );
}

/** A small line chart that starts at zero. */
export function sparkline(values) {
  const most = Math.max(1, ...values);
  const points = values.map((value, place) => [place / Math.max(1, values.length - 1), 1 - value / most]);
  const attributes = { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" };
  return tag("svg.sparkline", attributes, values.length > 1 && tag("path", { d: `M${points.join(" ")}` }));
}
