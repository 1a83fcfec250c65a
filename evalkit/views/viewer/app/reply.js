// One column's reply to a case: its scores with their reasons, and its passages held against the gold.
import { useContext } from "preact/hooks";
import { Printing } from "app/context.js";
import { useFolded } from "app/folding.js";
import { decimal, duration, money, place } from "app/format.js";
import { html } from "app/html.js";
import { Outcome, Tag } from "app/outcome.js";

const GOLD = { quote: "has gold evidence", page: "gold page", document: "relevant document" };
const MOST_PASSAGES = 20;

export function Part({ title, level: Title = "h4", children }) {
  return html`<div class="part"><${Title} class="label">${title}<//>${children}</div>`;
}

export const Text = ({ text }) => html`<p class="text boxed" dir="auto">${text}</p>`;

export function Folded({ title, text }) {
  return html`<details open=${useContext(Printing)}><summary>${title}</summary><${Text} text=${text} /></details>`;
}

/** `spans` count characters as Python does, so an emoji is one. */
function marked(text, spans) {
  if (!spans.length) return text;
  const characters = [...text];
  const between = (start, end) => characters.slice(start, end).join("");
  const pieces = spans.map(([start, end], n) => [between(spans[n - 1]?.[1] ?? 0, start), html`<mark>${between(start, end)}</mark>`]);
  return [...pieces.flat(), between(spans.at(-1)[1])];
}

function Passages({ passages, item }) {
  // Where the gold names pages or quotes, the rest of their document is only a near miss.
  const isEvidence = (gold) => gold && !(gold === "document" && (item.pages || item.quotes));
  const tag = (gold) => html`<${Tag} kind=${isEvidence(gold) ? "evidence" : "plain"}>${GOLD[gold]}<//>`;
  const texts = item.passages;
  const lastGold = passages.findLastIndex(([, , , gold]) => gold);
  const [shown, more] = useFolded(passages, Math.max(MOST_PASSAGES, lastGold + 1), "passages");
  return html`<${Part} title=${passages.length ? `Passages (${passages.length})` : "No passage was retrieved"}>
    <ol class="passages">
      ${shown.map(
        ([document, page, number, gold, spans]) => html`<li class=${isEvidence(gold) ? "gold" : ""}>
          <p class="source">${place(document, page)} ${gold && tag(gold)}</p>
          ${texts[number] && html`<p class="text" dir="auto">${marked(texts[number], spans)}</p>`}
        </li>`,
      )}
    </ol>
    ${more}
  <//>`;
}

function Missed({ documents, pages, quotes }) {
  const [shown, more] = useFolded(documents, 12, "documents");
  if (!documents.length && !pages.length && !quotes.length) return null;
  return html`<${Part} title="Evidence that was missed">
    <ul class="missed">
      ${shown.map((name) => html`<li>The relevant document ${name}</li>`)}
      ${pages.map((page) => html`<li>The gold page ${page}</li>`)}
      ${quotes.map(([quote, share]) => html`<li dir="auto">“${quote}” (${Math.floor(100 * share)}% of it was retrieved)</li>`)}
    </ul>
    ${more}
  <//>`;
}

function Score({ score: [name, value, passes, reason, expected, actual] }) {
  const isCheck = expected != null;
  const number = value == null ? "not measured" : decimal(value);
  const verdict = [passes ? "passed" : "failed", ...([0, 1].includes(value) ? [] : [number])].join(", ");
  const kind = passes == null || value == null ? "plain" : passes ? "good" : isCheck || [0, 1].includes(value) ? "bad" : "partial";
  return html`<li>
    <span class="metric">${name}</span>
    <${Tag} kind=${kind}>${isCheck ? verdict : number}<//>
    <div class="why">
      ${reason && html`<p class="text" dir="auto">${reason}</p>`}
      ${isCheck &&
      html`<dl>
        <dt>Expected</dt>
        <dd class="text" dir="auto">${expected}</dd>
        <dt>Actual</dt>
        <dd class="text" dir="auto">${actual || "(nothing)"}</dd>
      </dl>`}
    </div>
  </li>`;
}

function Scores({ scores, metric }) {
  const isExplained = ([name, , , reason]) => name === metric || reason;
  const primaryFirst = scores.toSorted(([a], [b]) => (b === metric) - (a === metric));
  const bare = scores.filter((score) => !isExplained(score));
  return html`<${Part} title="Scores">
    <ul class="scores">
      ${primaryFirst.filter(isExplained).map((score) => html`<${Score} score=${score} />`)}
    </ul>
    ${bare.length > 0 && html`<p class="note">${bare.map(([name, value]) => `${name} ${decimal(value)}`).join(" · ")}</p>`}
  <//>`;
}

export function Reply({ set, item, column, cell, repeat }) {
  const { name, label, description } = set.columns[column];
  if (!cell) return html`<section class="reply"><h3>${name}</h3><p class="note">It does not have this case, or has it with other gold.</p></section>`;
  const [, score, passes] = cell.scores.find(([metric]) => metric === set.metric) ?? [];
  const facts = [
    item.cells[column].length > 1 && `repeat ${repeat + 1}`,
    cell.latency != null && duration(cell.latency),
    cell.cost != null && money(cell.cost),
    cell.reused && !set.isAudit && "not paid for by this run",
    cell.contextCut && "its context was cut",
  ];
  const text = item.replies[column][repeat];
  return html`<section class="reply">
    <h3>${name} <${Outcome} set=${set} score=${score} passes=${passes} statuses=${[cell.status]} /></h3>
    <p class="note">${[label, description, ...facts].filter(Boolean).join(" · ")}</p>
    ${cell.failure && html`<${Part} title="Failure"><${Text} text=${cell.failure} /><//>`}
    ${cell.cause && html`<${Part} title=${set.isAudit ? "Outcome" : "Cause"}><p>${cell.cause}</p><//>`}
    ${cell.prompt && html`<${Folded} title="Its own prompt" text=${cell.prompt} />`}
    ${cell.hasReply && text && html`<${Part} title="Reply"><${Text} text=${text} /><//>`}
    ${cell.answer && cell.answer !== text && html`<${Part} title="Read as"><${Text} text=${cell.answer} /><//>`}
    ${cell.scores.length > 0 && html`<${Scores} scores=${cell.scores} metric=${set.metric} />`}
    ${cell.missed && html`<${Missed} ...${cell.missed} />`}
    ${cell.citations && html`<${Part} title="Cited"><p>${cell.citations.map((cited) => place(...cited)).join("; ")}</p><//>`}
    ${cell.passages && html`<${Passages} passages=${cell.passages} item=${item} />`}
    ${cell.fields && html`<${Folded} title="Further fields" text=${cell.fields} />`}
    ${cell.response && html`<${Folded} title="The service's response" text=${cell.response} />`}
  </section>`;
}
