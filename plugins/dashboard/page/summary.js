// The header and the row of totals.

import { html, show, span } from "./dom.js";
import { bytes, count, number, slotCount } from "./format.js";

const isFailed = (node) => node.health === "failed";

function verdict({ up, nodes, shards, problems, risks }) {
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
  if (risks.length > 0) return ["warn", "Serving, at risk"];
  return ["good", "Healthy"];
}

export function showFindings({ problems, risks }) {
  const finding = (tone, kind) => (text) => html("li", "", span(`pill ${tone}`, kind), span("", text));
  show("findings", problems.map(finding("bad", "Problem")), risks.map(finding("warn", "Risk")));
}

export function showHealth(cluster) {
  const [tone, text] = verdict(cluster);
  document.title = `${text} · Troupe`;
  show("health", span(`pill ${tone}`, text));
  show("viewpoint", "Seen from ", html("b", "", cluster.label(cluster.myself)), ` · epoch ${cluster.epoch} · Troupe ${cluster.version}`);
}

export function showLost() {
  document.title = "No contact · Troupe";
  show("health", span("pill bad", "No contact"));
}

export function showTotals({ nodes, shards, traffic }) {
  const loads = (some) => some.map((node) => node.load).filter(Boolean);
  const sum = (some, field) => loads(some).reduce((total, load) => total + load[field], 0);
  const masters = shards.map((shard) => shard.nodes[0]);
  const partial = (some) => loads(some).length < some.length && `from ${loads(some).length} of ${some.length} nodes`;
  const alive = nodes.filter((node) => !isFailed(node));
  const total = (name, value, note) => html("div", "card", html("dt", "", name), html("dd", "", value, note && html("small", "", note)));
  show("totals",
    total("Commands a second", traffic.measured ? number(traffic.rate) : "–", partial(alive)),
    total("Keys", number(sum(masters, "keys")), partial(masters)),
    total("Memory", bytes(sum(nodes, "memory")), partial(alive)),
    total("Clients", number(sum(nodes, "clients")), partial(alive)),
    total("Nodes up", number(nodes.filter((node) => node.health === "ok").length), `of ${nodes.length}`));
}
