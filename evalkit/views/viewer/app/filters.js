// The controls above the cases. Each shows what the address says, and changes only the address.
import { useMemo } from "preact/hooks";
import { choose } from "app/address.js";
import { count } from "app/format.js";
import { html } from "app/html.js";
import { COMPARISONS, ordersOf, outcomesOf } from "app/query.js";

const MOST_SLICE_VALUES = 300; // the search finds those of a field that has more

const same = (values) => values.map((value) => [value, value]);
const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

function optionsOf(store) {
  const { columns, slices } = store.index;
  const checks = [...new Set(columns.flatMap((column) => Object.keys(column.marks)))];
  return {
    show: outcomesOf(store),
    arm: store.set.columns.map(({ name, label }) => [name, `${name} ${label}`.trim()]),
    check: ["fails", "passes"].flatMap((verb) => checks.map((name) => [`${verb} ${name}`, `${capitalised(verb)} ${name}`])),
    slice: slices
      .filter(([, labels]) => labels.length <= MOST_SLICE_VALUES)
      .flatMap(([field, labels]) => labels.map(([label, own]) => [`${field}: ${label}`, `${field}: ${label} (${count(own.length)})`])),
    cause: same([...new Set(columns.flatMap(({ causes = [] }) => causes.flatMap((own) => own ?? [])))].sort()),
    sort: ordersOf(store),
  };
}

function Select({ name, title, none, options, value = "", onChange }) {
  // An address may name what this page does not offer. The control must still say what is in force.
  const all = value && !options.some(([own]) => own === value) ? [...options, [value, value]] : options;
  if (!all.length) return null;
  return html`<div class="field">
    <label for=${name}>${title}</label>
    <select id=${name} value=${value} onChange=${(event) => onChange(event.target.value)}>
      ${none && html`<option value="">${none}</option>`}
      ${all.map(([own, words]) => html`<option value=${own}>${words}</option>`)}
    </select>
  </div>`;
}

export function SetChoice({ stores, choices }) {
  const options = stores.map((store, number) => [number ? String(number) : "", store.set.title]);
  return html`<div class="filters">
    <${Select} name="set" title="Cases of" options=${options} value=${choices.set} onChange=${(set) => choose({ set })} />
  </div>`;
}

export function Filters({ store, choices }) {
  const options = useMemo(() => optionsOf(store), [store]);
  const { noun, columns, isAudit } = store.set;
  const compares = (show) => Object.hasOwn(COMPARISONS, show ?? "");

  function change(changes, how) {
    const next = { ...choices, ...changes, page: "" };
    if (!compares(next.show) && next.sort !== "gap") next.against = "";
    // "Does better" needs a side.
    if (compares(next.show) && next.show !== "disagree" && !next.arm && changes.show) next.arm = columns[0].name;
    choose(next, how);
  }

  const select = (name, title, none, own = options[name]) =>
    html`<${Select} ...${{ name, title, none }} options=${own} value=${choices[name]} onChange=${(value) => change({ [name]: value })} />`;
  // Back leaves a search as a whole, and not letter by letter.
  const search = (event) => change({ q: event.target.value }, { replace: Boolean(choices.q && event.target.value) });
  const isDirected = compares(choices.show) && choices.show !== "disagree";

  return html`<div class="filters" role="search">
    <div class="field">
      <label for="search">Search</label>
      <input id="search" type="search" placeholder="Questions, gold, ids, replies…" value=${choices.q ?? ""} onInput=${search} />
    </div>
    ${select("show", "Show", "All cases")}
    ${(columns.length > 1 || choices.arm) && select("arm", isDirected ? `Better ${noun}` : capitalised(noun), `Any ${noun}`)}
    ${(compares(choices.show) || choices.sort === "gap" || choices.against) &&
    select("against", isDirected ? `Worse ${noun}` : "Against", `Any other`, options.arm)}
    ${select("check", "Check or metric", "Any")} ${select("slice", "Slice", "All slices")}
    ${select("cause", isAudit ? "Outcome" : "Cause", "Any")} ${select("sort", "Order", "As in the dataset")}
  </div>`;
}
