// The slot map, and the moves in progress.

import { html, show, span, svg } from "./dom.js";
import { colour, count, isSpare, shardName, slots } from "./format.js";

const slotTotal = 16384;

const strip = (className, label, ...children) =>
  svg("svg", { class: `strip ${className}`, viewBox: `0 0 ${slotTotal} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label }, children);

// A bar can span a border, so each shard's part of it has that shard's colour.
function heatBars({ traffic: { heat }, shards }) {
  const width = slotTotal / heat.length;
  const peak = Math.max(...heat, 1);
  const tops = heat.map(() => 100);
  return shards.map((shard) => svg("path", {
    class: colour(shard),
    d: shard.heat.map(([bar, rate]) => {
      // By the square root, one hot key does not flatten all the rest.
      const height = (Math.max(100 * Math.sqrt(heat[bar] / peak), 3) * rate) / heat[bar];
      tops[bar] -= height;
      return `M${(bar + 1 / 8) * width} ${tops[bar].toFixed(1)}h${width * 0.75}v${height.toFixed(1)}h${-width * 0.75}z`;
    }).join(""),
  }));
}

const blocks = (className, ranges) =>
  svg("path", { class: className, d: ranges.map(([first, last]) => `M${first} 0H${last + 1}V100H${first}z`).join("") });

// Each shard has a lane of its own, in which even one slot can be drawn wide enough to see.
function lane(shard, { moves, label }) {
  const [master] = shard.nodes;
  const moving = moves.filter(({ from, to }) => from === master.id || to === master.id);
  return [
    html("p", `owner ${colour(shard)}`, span("swatch"), html("b", "", shardName(shard)),
      span("master quiet", label(master.id)), master.health === "failed" && span("pill bad", "failed")),
    strip(`lane ${colour(shard)} ${master.health}`, `Shard ${shardName(shard)} has ${slots(shard.slots)}`,
      blocks("", shard.slots), blocks("moving", moving.flatMap((move) => move.slots))),
  ];
}

function unownedLane({ owners }) {
  const ranges = [];
  owners.forEach((owner, slot) => {
    if (owner >= 0) return;
    if (ranges.at(-1)?.[1] === slot - 1) ranges.at(-1)[1] = slot;
    else ranges.push([slot, slot]);
  });
  return ranges.length > 0 &&
    [html("p", "owner bad", span("swatch"), html("b", "", "No owner")), strip("lane bad", `Nobody has ${slots(ranges)}`, blocks("", ranges))];
}

function describeSlot(slot, { shards, owners, traffic, label }) {
  if (!(slot in owners)) return "Type a number, or touch the map.";
  const shard = shards[owners[slot]];
  if (!shard) return "has no owner.";
  const width = slotTotal / traffic.heat.length;
  const bar = Math.floor(slot / width);
  return [
    "belongs to shard ", html("b", "", shardName(shard)), `, on ${label(shard.nodes[0].id)}.`,
    traffic.measured && shard.nodes[0].load !== null &&
      ` Slots ${bar * width}–${(bar + 1) * width - 1} get ${count(traffic.heat[bar], "command")} a second.`,
  ];
}

// slotMap returns a panel that also tells of the slot which the user has picked.
export function slotMap() {
  const picked = document.getElementById("slot");
  let cluster;
  const showPicked = () => show("picked", describeSlot(picked.valueAsNumber, cluster));
  picked.addEventListener("input", showPicked);
  document.getElementById("slotmap").addEventListener("click", ({ target, clientX }) => {
    const box = target.closest(".strip")?.getBoundingClientRect();
    if (!box) return;
    picked.value = Math.max(Math.min(Math.floor((slotTotal * (clientX - box.left)) / box.width), slotTotal - 1), 0);
    showPicked();
  });
  return (latest) => {
    cluster = latest;
    show("slotmap",
      html("p", "owner quiet", cluster.traffic.measured ? "Traffic" : "Measuring…"),
      strip("heat", "Traffic along the slots", heatBars(cluster)),
      cluster.shards.filter((shard) => cluster.planner === null || !isSpare(shard)).map((shard) => lane(shard, cluster)),
      unownedLane(cluster),
      html("div", "axis", [0, 4096, 8192, 12288, 16383].map((slot) => span("", slot))));
    showPicked();
  };
}

export function showMoves({ moves, label, awaited }) {
  const rows = moves.map((move) =>
    html("li", "", span("pill busy", "Moving"),
      span("", `${slots(move.slots)} from `, html("b", "", label(move.from)), " to ", html("b", "", label(move.to))),
      span("quiet", move.atomic ? `atomic, ${move.state}` : "key by key")));
  show("moves", rows.length > 0 ? rows : html("li", "quiet", awaited > 0 ? "Asking for moves…" : "No slot is moving."));
}
