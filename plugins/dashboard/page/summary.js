// The header and the row of totals.

import { html, show, span } from "./dom.js";
import { bytes, count, number, slotCount, unknown } from "./format.js";

const isFailed = (node) => node.health === "failed";

function verdict({ up, nodes, shards, problems, risks, awaited }) {
  const served = slotCount(shards.filter((shard) => !isFailed(shard.nodes[0])).flatMap((shard) => shard.slots));
  const failed = nodes.filter(isFailed).length;
  const suspected = nodes.filter((node) => node.health === "suspected").length;
  const waiting = shards.filter((shard) => shard.promise === "waiting").length;
  if (waiting > 0) return ["bad", `${count(waiting, "shard")} waiting`];
  if (!up) return ["bad", "Cluster down"];
  if (served < 16384) return ["bad", `${count(16384 - served, "slot")} not served`];
  if (failed > 0) return ["warn", `Serving, ${count(failed, "node")} failed`];
  if (suspected > 0) return ["warn", `Serving, ${count(suspected, "node")} suspected`];
  if (problems.length > 0) return ["warn", `Serving, ${count(problems.length, "problem")}`];
  if (awaited > 0) return ["", "Checking"];
  if (risks.length > 0) return ["warn", "Serving, at risk"];
  return ["good", "Healthy"];
}

export function showFindings({ problems, risks }) {
  const finding = (tone, kind) => (text) => html("li", "", span(`pill ${tone}`, kind), span("", text));
  show("findings", problems.map(finding("bad", "Problem")), risks.map(finding("warn", "Risk")));
}

export function showHealth(cluster) {
  showVerdict(...verdict(cluster));
  show("viewpoint", "Seen from ", html("b", "", cluster.label(cluster.myself)), ` · epoch ${cluster.epoch} · Troupe ${cluster.version}`);
}

export function showVerdict(tone, text) {
  document.title = `${text} · Troupe`;
  show("health", span(`pill ${tone}`, text));
}

export function showTotals({ nodes, shards, traffic, awaited }) {
  const masters = shards.map((shard) => shard.nodes[0]).filter((node, i) => shards[i].slots.length > 0 || !isFailed(node));
  const alive = nodes.filter((node) => !isFailed(node));
  const total = (name, value, note) => html("div", "card", html("dt", "", name), html("dd", "", value, note && html("small", "", note)));
  // A sum says so if it lacks a node, and is not known while that node may yet report.
  function sum(name, some, field, format, measured = true) {
    const loads = some.map((node) => node.load).filter(Boolean);
    if (!measured || loads.length === 0 || loads.length < some.length && awaited > 0) return total(name, unknown, false);
    return total(name, format(loads.reduce((all, load) => all + load[field], 0)),
      loads.length < some.length && `from ${loads.length} of ${some.length} ${some === masters ? "masters" : "nodes"}`);
  }
  show("totals",
    sum("Commands a second", masters, "rate", number, traffic.measured),
    sum("Keys", masters, "keys", number),
    sum("Memory", alive, "memory", bytes),
    sum("Clients", alive, "clients", number),
    total("Nodes up", awaited > 0 ? unknown : number(nodes.filter((node) => node.health === "ok").length), `of ${nodes.length}`));
}
