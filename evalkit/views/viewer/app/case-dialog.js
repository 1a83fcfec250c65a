// One case in full: the question and its earlier turns, the gold with its pages, and each column's reply.
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Link, addressOf, choose } from "app/address.js";
import { useFolded } from "app/folding.js";
import { count, place } from "app/format.js";
import { html } from "app/html.js";
import { CaseOutcome } from "app/outcome.js";
import { Folded, Part, Reply, Text } from "app/reply.js";

const MOST_REPLIES = 6;

function EarlierTurns({ store, positions, columns, choices }) {
  return html`<${Part} title="Earlier turns" level="h3">
    <ol class="turns">
      ${positions.map((position) => {
        const { question, replies } = store.texts[position];
        return html`<li>
          <p class="text" dir="auto"><${Link} to=${addressOf({ ...choices, case: store.index.ids[position] })}>${question}<//></p>
          ${columns.map(
            (column) => html`<p class="text" dir="auto">
              <b>${store.set.columns[column].name}</b> <${CaseOutcome} ...${{ store, column, position }} /> ${replies[column][0]}
            </p>`,
          )}
        </li>`;
      })}
    </ol>
  <//>`;
}

function Picture({ document, page, address, path }) {
  const [isLarge, setLarge] = useState(false);
  const [isMissing, setMissing] = useState(false);
  const name = place(document, page);
  if (!address) return html`<p class="note">There is no picture of ${name}. A run draws only run.page_pictures pages.</p>`;
  if (isMissing) return html`<p class="note">The picture of ${name} did not fit in this file, and is not at ${path}.</p>`;
  return html`<figure class="page ${isLarge ? "large" : ""}">
    <button type="button" aria-pressed=${isLarge} title="Change its size" onClick=${() => setLarge(!isLarge)}>
      <img src=${address} alt=${page == null ? name : `The gold page: ${name}`} onError=${() => setMissing(true)} />
    </button>
    <figcaption>${name}</figcaption>
  </figure>`;
}

function Gold({ item: { gold, documents, pages, quotes, about } }) {
  const [shown, more] = useFolded(documents ?? [], 12, "documents");
  const facts = [
    ["About", about?.join(", ")],
    ["Relevant documents", documents && html`${shown.join(", ")} ${more}`],
    ["Gold pages", pages?.join(", ")],
  ].filter(([, value]) => value);
  if (!gold.length && !facts.length && !quotes) return null;
  return html`<${Part} title="Gold" level="h3">
    ${gold.map((answer) => html`<${Text} text=${answer} />`)}
    ${quotes?.map((quote) => html`<blockquote class="text" dir="auto">${quote}</blockquote>`)}
    ${facts.map(([name, value]) => html`<p><span class="soft">${name}:</span> ${value}</p>`)}
  <//>`;
}

/** The columns' numbers, with those that the reader chose first. */
function inOrder(store, { arm, against }) {
  const rank = (column) => [arm, against, store.set.columns[column].name].indexOf(store.set.columns[column].name);
  return [...store.set.columns.keys()].sort((a, b) => rank(a) - rank(b));
}

function Case({ store, item, choices }) {
  const [columns, more] = useFolded(inOrder(store, choices), MOST_REPLIES, `${store.set.noun}s`);
  const slices = item.slices?.map(([field, value]) => `${field}: ${[value].flat().join(", ")}`);
  return html`<div class="asked">
      <div>
        ${slices && html`<p class="note">${slices.join(" · ")}</p>`}
        ${item.earlier.length > 0 && html`<${EarlierTurns} positions=${item.earlier} ...${{ store, columns, choices }} />`}
        <${Part} title="Question" level="h3">
          <p class="text question" dir="auto">${item.question}</p>
          ${item.options?.map(([letter, text]) => html`<p class="text" dir="auto"><b>${letter}.</b> ${text}</p>`)}
          ${item.prompt && html`<${Folded} title="The whole prompt" text=${item.prompt} />`}
        <//>
        <${Gold} item=${item} />
      </div>
      ${item.pictures.length > 0 && html`<div class="pages">${item.pictures.map((picture) => html`<${Picture} ...${picture} />`)}</div>`}
    </div>
    <div class="replies">
      ${columns.flatMap((column) => {
        const cells = item.cells[column].length ? item.cells[column] : [null];
        return cells.map((cell, repeat) => html`<${Reply} set=${store.set} ...${{ item, column, cell, repeat }} />`);
      })}
    </div>
    ${more}`;
}

function useCase(store, position) {
  const [state, setState] = useState({});
  useEffect(() => {
    let isWanted = position !== undefined;
    const keep = (found) => isWanted && setState(found);
    if (isWanted) store.open(position).then((item) => keep({ item }), (error) => keep({ error: error.message }));
    return () => (isWanted = false);
  }, [store, position]);
  if (position === undefined) return { error: "This page has no such case." };
  return state.error || state.item?.position === position ? state : {};
}

export function CaseDialog({ store, found, choices }) {
  const dialog = useRef();
  const position = store.positionOf(choices.case);
  const { item, error } = useCase(store, position);
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    return () => element.close();
  }, []);
  useLayoutEffect(() => dialog.current.scrollTo(0, 0), [position]);

  const at = found.indexOf(position);
  const neighbour = (step) => (at < 0 ? undefined : found[at + step]);
  function go(step) {
    if (neighbour(step) !== undefined) choose({ ...choices, case: store.index.ids[neighbour(step)] }, { replace: true });
  }
  function onKeyDown(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !(event.altKey || event.metaKey || event.ctrlKey || event.shiftKey)) go(step);
  }
  function close(event) {
    event.preventDefault();
    choose({ ...choices, case: "" });
  }
  // Not `disabled`, which would take the focus, and the arrow keys with it, out of the dialog.
  const stepButton = (words, step) =>
    html`<button type="button" aria-disabled=${neighbour(step) === undefined} onClick=${() => go(step)}>${words}</button>`;

  return html`<dialog ref=${dialog} aria-labelledby="case-title" onCancel=${close} onKeyDown=${onKeyDown}
    onClick=${(event) => event.target === dialog.current && close(event)}>
    <div class="head">
      <h2 id="case-title">${choices.case}</h2>
      ${at >= 0 && html`<span class="soft">${count(at + 1)} of ${count(found.length)}</span>`}
      <div class="buttons">
        ${stepButton("Previous", -1)} ${stepButton("Next", 1)}
        <button type="button" autofocus onClick=${close}>Close</button>
      </div>
    </div>
    <div class="body" aria-busy=${!item && !error}>
      ${error && html`<p role="alert">${error}</p>`} ${item && html`<${Case} key=${position} ...${{ store, item, choices }} />`}
    </div>
  </dialog>`;
}
