// What a cluster that runs itself is doing, and what each zone holds.

import { html, show, span, table } from "./dom.js";
import { count, isSpare } from "./format.js";

function activity({ doing, waiting_for: waits }) {
  const line = (tone, kind, text) => html("p", "step", span(`pill ${tone}`, kind), span("", text));
  if (!doing && !waits) return line("good", "Settled", "Nothing is left to do.");
  return [doing !== "" && line("", "Doing", doing), waits !== "" && line("warn", "Waiting", waits)];
}

function zones({ shards, nodes }) {
  const names = [...new Set(nodes.map((node) => node.zone))].sort();
  if (names.every((name) => name === "")) return false;
  const living = (zone, some) => some.filter((node) => node.zone === zone && node.health === "ok").length;
  const masters = shards.filter((shard) => shard.slots.length > 0).map((shard) => shard.nodes[0]);
  const inSync = shards.flatMap((shard) => shard.nodes.slice(1).filter((node) => shard.in_sync.includes(node.id)));
  const spares = shards.filter(isSpare).map((shard) => shard.nodes[0]);
  return table(["Zone", "Nodes up", "Masters", "In-sync replicas", "Spares"], names.map((zone) => [
    zone || "none named", `${living(zone, nodes)} of ${nodes.filter((node) => node.zone === zone).length}`,
    ...[masters, inSync, spares].map((some) => String(living(zone, some)))]));
}

export function showPlanner(cluster) {
  const { planner } = cluster;
  show("planner", planner !== null && [
    html("h2", "", "Planner ", html("small", "", `keeps ${count(planner.shards, "shard")} with ${count(planner.replicas, "replica")} each`)),
    html("div", "halves", html("div", "", activity(planner)), html("div", "", zones(cluster)))]);
}
