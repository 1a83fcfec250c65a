// Starts the application on the data that the page holds.
import { render } from "preact";
import { CaseStore } from "app/case-store.js";
import { html } from "app/html.js";
import { Parts } from "app/parts.js";
import { Report } from "app/report.js";

const data = JSON.parse(document.getElementById("data").textContent);
const parts = new Parts(data.folder);
const stores = data.caseSets.map((set) => new CaseStore(set, parts));

// Unlike a change of state, `render` draws at once, so the browser prints the layout that is meant for paper.
function draw(isPrinting) {
  render(html`<${Report} data=${data} stores=${stores} isPrinting=${isPrinting} />`, document.getElementById("app"));
}

const print = matchMedia("print");
addEventListener("beforeprint", () => draw(true));
addEventListener("afterprint", () => draw(false));
print.addEventListener("change", () => draw(print.matches));

draw(print.matches);
document.getElementById("plain").remove();
