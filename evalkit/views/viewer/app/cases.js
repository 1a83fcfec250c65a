// The section of cases: the filters, the list, and the case that is open.
import { useContext, useEffect, useMemo, useReducer, useState } from "preact/hooks";
import { Link, addressOf, choose, goToSection, useChoices } from "app/address.js";
import { CaseDialog } from "app/case-dialog.js";
import { Printing } from "app/context.js";
import { Filters, SetChoice } from "app/filters.js";
import { count, counted, shortened } from "app/format.js";
import { html } from "app/html.js";
import { CaseOutcome } from "app/outcome.js";
import { matching } from "app/query.js";

const PAGE_SIZE = 50;
const MOST_PRINTED = 10_000;
const COLUMN_PX = 125;
const QUESTION_PX = 280; // with less room than this for the question, a row's outcomes flow beneath it
const MOST_PRINTED_COLUMNS = 6;
const LONGEST_QUESTION = 240;
const FILTERS = ["q", "show", "arm", "against", "check", "slice", "cause", "sort"];

function Row({ store, position, columns, choices }) {
  const [id, text] = [store.index.ids[position], store.texts[position]];
  const gold = text?.gold.length && `gold: ${shortened(text.gold.join(" | "), 80)}`;
  return html`<tr>
    <th scope="row">
      <${Link} to=${addressOf({ ...choices, case: id })}>${shortened(text?.question || id, LONGEST_QUESTION)}<//>
      <small>${[text?.question !== id && id, gold].filter(Boolean).join(" · ")}</small>
    </th>
    ${columns.map(
      (column) => html`<td data-title=${store.set.columns[column].name}>
        <${CaseOutcome} store=${store} column=${column} position=${position} />
        ${store.index.columns[column].causes?.[position]?.map((cause) => html`<small>${cause}</small>`)}
      </td>`,
    )}
  </tr>`;
}

function ColumnHeader({ column: { name, label }, choices, isOnly }) {
  const order = (choices.arm === name || isOnly) && { lowest: "ascending", highest: "descending" }[choices.sort];
  const next = { ...choices, arm: isOnly ? "" : name, sort: order === "ascending" ? "highest" : "lowest", page: "" };
  return html`<th scope="col" aria-sort=${order || undefined}>
    <button type="button" class="quiet" title="Order by this score" onClick=${() => choose(next)}>
      ${name.split("_").map((part, n) => (n ? ["_", html`<wbr />`, part] : part))}<span aria-hidden="true">${{ ascending: " ↑", descending: " ↓" }[order]}</span>
    </button>
    ${label && html`<small>${label}</small>`}
  </th>`;
}

function useColumnsThatFit() {
  const measure = () => Math.floor((document.getElementById("cases").clientWidth - QUESTION_PX) / COLUMN_PX);
  const [fitting, setFitting] = useState(measure);
  useEffect(() => {
    const update = () => setFitting(measure());
    addEventListener("resize", update);
    return () => removeEventListener("resize", update);
  }, []);
  return useContext(Printing) ? MOST_PRINTED_COLUMNS : fitting;
}

function Grid({ store, positions, choices }) {
  const [all, fitting] = [store.set.columns, useColumnsThatFit()];
  const pair = [choices.arm, choices.against].map((name) => all.findIndex((column) => column.name === name));
  // Where not all fit side by side, two that are being compared are shown alone.
  const columns = all.length > fitting && !pair.includes(-1) ? pair : [...all.keys()];
  return html`<table id="grid" class=${columns.length > fitting ? "flowing" : ""}>
    <thead>
      <tr>
        <th scope="col">case</th>
        ${columns.map((column) => html`<${ColumnHeader} column=${all[column]} choices=${choices} isOnly=${all.length === 1} />`)}
      </tr>
    </thead>
    <tbody>
      ${positions.map((position) => html`<${Row} key=${position} ...${{ store, position, columns, choices }} />`)}
    </tbody>
  </table>`;
}

function Pager({ page, pages, choices }) {
  function button(words, target) {
    function turn() {
      choose({ ...choices, page: target > 1 ? target : "" });
      document.getElementById("count").scrollIntoView({ block: "nearest" });
    }
    return html`<button type="button" disabled=${target < 1 || target > pages || target === page} onClick=${turn}>${words}</button>`;
  }
  return html`<nav class="pager" aria-label="Pages of cases">
    ${button("First", 1)} ${button("Previous page", page - 1)}
    <span>Page ${count(page)} of ${count(pages)}</span>
    ${button("Next page", page + 1)} ${button("Last", pages)}
  </nav>`;
}

function Count({ store, found, choices }) {
  const isPrinting = useContext(Printing);
  const chosen = FILTERS.filter((name) => choices[name]);
  if (!found) return "Reading the cases…";
  return html`${count(found.length)} of ${counted(store.set.count, "case")} ${found.length === 1 ? "matches" : "match"}.
  ${isPrinting && chosen.map((name) => ` ${name === "q" ? "search" : name}: ${choices[name]}.`)}
  ${isPrinting && found.length > MOST_PRINTED && ` The first ${count(MOST_PRINTED)} are printed; evalkit export writes all.`}`;
}

function CaseList({ store, choices, redraw }) {
  const isPrinting = useContext(Printing);
  const found = useMemo(() => matching(store, choices), [store, store.hasAllTexts, ...FILTERS.map((name) => choices[name])]);
  const pages = Math.ceil((found?.length ?? 0) / PAGE_SIZE);
  const page = Math.max(1, Math.min(pages, Number.parseInt(choices.page) || 1));
  const shown = (isPrinting ? found?.slice(0, MOST_PRINTED) : found?.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)) ?? [];
  const unread = shown.filter((position) => !store.texts[position]);
  useEffect(() => {
    // `store.load` reports a part that cannot be read.
    if (unread.length) store.readTexts(unread).then(redraw, () => {});
  }, [store, unread.join()]);

  return html`<${Filters} store=${store} choices=${choices} />
    <div class="tally">
      <p id="count" role="status"><${Count} store=${store} found=${found} choices=${choices} /></p>
      ${FILTERS.some((name) => choices[name]) &&
      html`<button type="button" class="quiet" onClick=${() => choose({ set: choices.set })}>Clear the filters</button>`}
    </div>
    ${shown.length > 0 && html`<${Grid} store=${store} positions=${shown} choices=${choices} />`}
    ${pages > 1 && html`<${Pager} page=${page} pages=${pages} choices=${choices} />`}
    ${choices.case && html`<${CaseDialog} store=${store} found=${found ?? []} choices=${choices} />`}`;
}

export function Cases({ stores }) {
  const choices = useChoices();
  const store = stores[Number(choices.set ?? 0)] ?? stores[0];
  const [, redraw] = useReducer((times) => times + 1, 0);
  useEffect(() => store.load(redraw), [store]);
  const hasIndex = Boolean(stores.some((own) => own.index));
  useEffect(() => {
    if (hasIndex && FILTERS.some((name) => choices[name]) && !choices.case) goToSection("cases");
  }, [hasIndex]);

  return html`<section id="cases" tabindex="-1" aria-busy=${!store.hasAllTexts && !store.error}>
    <h2>Cases</h2>
    ${stores.length > 1 && html`<${SetChoice} stores=${stores} choices=${choices} />`}
    ${store.set.note && html`<p class="note">${store.set.note}</p>`}
    ${store.error && html`<p class="banner bad" role="alert">${store.error}</p>`}
    ${!store.error && (store.index ? html`<${CaseList} ...${{ store, choices, redraw }} />` : html`<p>Reading the cases…</p>`)}
  </section>`;
}
