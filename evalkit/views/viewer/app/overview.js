// The first screen: the answer, the caveats beside it, and the ranking.
import { Links } from "app/address.js";
import { IntervalTable, Plot } from "app/charts.js";
import { useFolded } from "app/folding.js";
import { html } from "app/html.js";

export function Banner({ passed, lines: [verdict, ...reasons], links }) {
  const [shown, more] = useFolded(reasons, 3, "rules that failed");
  return html`<div class="banner ${passed ? "good" : "bad"}">
    <p><b><span aria-hidden="true">${passed ? "✓" : "✗"} </span>${verdict}</b></p>
    ${shown.map((reason) => html`<p>${reason}</p>`)} ${more}
    <${Links} links=${links} />
  </div>`;
}

function Caveats({ caveats }) {
  const [shown, more] = useFolded(caveats, 3, "caveats");
  return html`<div class="caveats">
    <p class="label">${caveats.length > 1 ? "Caveats" : "Caveat"}</p>
    <ul>
      ${shown.map((caveat) => html`<li>${caveat}</li>`)}
    </ul>
    ${more}
  </div>`;
}

export function Overview({ headline, lines, caveats, table, plots, links, subject, isFirst }) {
  const Title = isFirst ? "h1" : "h2";
  return html`<section class="overview">
    <div class="answer ${caveats.length ? "with-caveats" : ""}">
      <div>
        ${subject && html`<p class="subject">${subject}</p>`}
        <${Title} class="headline">${headline}<//>
        ${lines.map((line) => html`<p class="lede">${line}</p>`)}
        <${Links} links=${links} />
      </div>
      ${caveats.length > 0 && html`<${Caveats} caveats=${caveats} />`}
    </div>
    ${table && html`<${IntervalTable} ...${table} />`}
    ${plots.length > 0 && html`<div class="plots">${plots.map((plot) => html`<${Plot} ...${plot} />`)}</div>`}
  </section>`;
}
