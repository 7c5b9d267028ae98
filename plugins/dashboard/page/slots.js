// The slot map, and the moves in progress.

import { html, show, span, svg } from "./dom.js";
import { colour, count, number, slots } from "./format.js";

const slotTotal = 16384;

const strip = (className, label, ...children) =>
  svg("svg", { class: className, viewBox: `0 0 ${slotTotal} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label }, children);

function heatBars({ traffic: { heat }, owners }) {
  const width = slotTotal / heat.length;
  const peak = Math.max(...heat, 1);
  return heat.map((rate, i) => {
    // By the square root, one hot key does not flatten all the rest.
    const height = Math.max(Math.round(100 * Math.sqrt(rate / peak)), 2);
    const first = i * width;
    return svg("rect", { class: colour(owners[first + width / 2]), x: first + width / 8, width: width * 0.75, y: 100 - height, height },
      svg("title", "", `Slots ${first}–${first + width - 1}: ${count(rate, "command")} a second`));
  });
}

const blocks = (ranges) => ranges.map(([first, last]) => `M${first} 0H${last + 1}V100H${first}z`).join("");

function ownership({ shards, moves }) {
  return [
    shards.map((shard, i) =>
      svg("path", { class: shard.nodes[0].health === "failed" ? "bad" : colour(i), d: blocks(shard.slots) },
        svg("title", "", `Shard ${i + 1}: ${slots(shard.slots)}`))),
    svg("path", { class: "moving", d: blocks(moves.flatMap((move) => move.slots)) }),
  ];
}

export function showSlotMap(cluster) {
  show("slotmap",
    strip("heat", "Traffic along the slots", heatBars(cluster)),
    strip("owners", "The owners of the slots", ownership(cluster)),
    html("div", "axis", [0, 4096, 8192, 12288, 16383].map((slot) => span("", slot))));
}

export function showMoves({ moves, label }) {
  const rows = moves.map((move) =>
    html("li", "", span("pill busy", "Moving"),
      span("", `${slots(move.slots)} from `, html("b", "", label(move.from)), " to ", html("b", "", label(move.to))),
      span("quiet", move.atomic ? `atomic, ${move.state}` : "key by key")));
  show("moves", rows.length > 0 ? rows : html("li", "quiet", "No slot is moving."));
}
