// How a column fared on a case, in a sign and a word. Colour only repeats them.
import { decimal } from "app/format.js";
import { html } from "app/html.js";

const STATUS = { failed: "failed", unparsed: "unreadable", truncated: "cut off", pending: "not asked", skipped: "skipped" };
const SIGNS = { good: "✓", bad: "✗", partial: "◐", failed: "⚠", evidence: "★", plain: "" };

export function Tag({ kind, children }) {
  return html`<span class="tag ${kind}">${SIGNS[kind] && html`<span aria-hidden="true">${SIGNS[kind]} </span>`}${children}</span>`;
}

/** `passes` is null for a metric that has no full marks. `statuses` are those of the case's repeats. */
export function Outcome({ set, score, passes, statuses }) {
  const remarks = statuses.filter((status) => status in STATUS).map((status) => STATUS[status]);
  if (score == null) {
    return html`<${Tag} kind=${statuses.includes("failed") ? "failed" : "plain"}>${remarks.join(", ") || "no score"}<//>`;
  }
  const isShare = set.shares.includes(set.metric);
  const kind = passes == null ? "plain" : passes ? "good" : score <= 0 ? "bad" : "partial";
  const words = set.isAudit ? { good: "no fault", bad: "fault" } : { good: "right", bad: "wrong" };
  return html`<${Tag} kind=${kind}>${[(isShare && words[kind]) || decimal(score), ...remarks].join(", ")}<//>`;
}

/** A column's outcome on a case, over all its repeats. */
export function CaseOutcome({ store, column, position }) {
  const has = (flag) => store.has(flag, column)(position);
  const score = store.index.columns[column].score?.[position];
  const isFull = has("right") || (store.set.shares.includes(store.set.metric) && score >= 1);
  const passes = has("wrong") ? false : isFull || null;
  return html`<${Outcome} set=${store.set} score=${score} passes=${passes} statuses=${Object.keys(STATUS).filter(has)} />`;
}
