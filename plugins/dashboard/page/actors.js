// The node's tree of actors.

import { html, show, span } from "./dom.js";
import { number } from "./format.js";

const chip = ({ name, count, queued }) =>
  span("actor", name, count > 1 && span("quiet", ` ×${number(count)}`), queued > 0 && span("queued", ` ${number(queued)} queued`));

const branch = (actor) => html("li", "", chip(actor), actor.children.length > 0 && html("ul", "", actor.children.map(branch)));

export function showActors({ actors }) {
  show("actors", html("ul", "", branch(actors)));
}
