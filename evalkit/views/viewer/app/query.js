// From the reader's choices to the positions of the cases that match, in order.
import { folded, termsOf } from "app/search.js";

const NOISE = 1e-5; // a baseline file's scores are rounded

const FLAG_NAMES = {
  wrong: "Wrong",
  right: "Right",
  failed: "Failed",
  unparsed: "No answer could be read",
  truncated: "Cut off",
  pending: "Not asked yet",
  skipped: "Skipped",
  disputed: "Rules and judge disagree",
};
const AUDIT_NAMES = { wrong: "With a fault", right: "With no fault" };
export const COMPARISONS = {
  disagree: "Scores differ",
  better: "One does better",
  "strictly-better": "One does better, failures as wrong",
};

const numbersOf = (store) => [...store.set.columns.keys()];
const positionsOf = (store) => Array.from({ length: store.set.count }, (_, position) => position);
const named = (store, name) => store.set.columns.findIndex((column) => column.name === name);

/** The choices of `show` that some case has, as values and their words. */
export function outcomesOf(store) {
  const seen = store.index.columns.reduce((all, { flags = [] }) => flags.reduce((bits, own) => bits | own, all), 0);
  const isOffered = (flag, bit) => seen & (2 ** bit) || flag === "failed" || (flag === "wrong" && seen & 2);
  const names = { ...FLAG_NAMES, ...(store.set.isAudit && AUDIT_NAMES) };
  const flags = store.index.flags.filter(isOffered).map((flag) => [flag, names[flag]]);
  return store.set.columns.length > 1 ? [...flags, ...Object.entries(COMPARISONS)] : flags;
}

/** The columns that the choices speak of: the chosen one or else all, and those that it is held against. */
function columnsOf(store, { arm, against }) {
  const ours = arm ? [named(store, arm)] : numbersOf(store);
  return [ours, against ? [named(store, against)] : numbersOf(store)];
}

/** How far the best of our scores on a case is above the worst of theirs. NaN where a side has none. */
function leadOf(store, ours, theirs, kind = "score") {
  const [own, other] = [ours, theirs].map((side) => side.map((column) => store.index.columns[column][kind] ?? []));
  return (position) => {
    let [best, worst] = [-Infinity, Infinity];
    for (const scores of own) best = Math.max(best, scores[position] ?? -Infinity);
    for (const scores of other) worst = Math.min(worst, scores[position] ?? Infinity);
    return Number.isFinite(best - worst) ? best - worst : NaN;
  };
}

function anyOf(tests) {
  return (position) => tests.some((test) => test(position));
}

function outcomeTest(store, show, [ours, theirs]) {
  if (!Object.hasOwn(COMPARISONS, show)) return anyOf(ours.map((column) => store.has(show, column)));
  const lead = leadOf(store, ours, theirs, show === "strictly-better" ? "strict" : "score");
  const lag = leadOf(store, theirs, ours);
  return (position) => lead(position) > NOISE || (show === "disagree" && lag(position) > NOISE);
}

function checkTest(store, check, [ours]) {
  const [, verb, name] = check.match(/^(fails|passes) (.*)$/s) ?? [];
  const marks = ours.map((column) => store.index.columns[column].marks[name]);
  return anyOf(marks.map((own) => (position) => typeof own === "string" && own[position] === verb[0]));
}

function sliceTest(store, slice) {
  const members = store.index.slices.flatMap(([field, labels]) =>
    labels.flatMap(([label, positions]) => (`${field}: ${label}` === slice ? positions : [])),
  );
  const kept = new Set(members);
  return (position) => kept.has(position);
}

function causeTest(store, cause, [ours]) {
  return anyOf(ours.map((column) => (position) => store.index.columns[column].causes?.[position]?.includes(cause)));
}

function searchTest(store, terms) {
  return (position) => terms.every((term) => store.texts[position].words.includes(term));
}

function meanOf(store, columns, kind) {
  const arrays = columns.map((column) => store.index.columns[column][kind] ?? []);
  return (position) => {
    let [sum, known] = [0, 0];
    for (const values of arrays) {
      if (values[position] == null) continue;
      sum += values[position];
      known += 1;
    }
    return sum / known;
  };
}

const reversed = (key) => (position) => -key(position);
const withPaddedNumbers = (text) => text.replace(/\d+/g, (digits) => digits.padStart(12, "0"));

function gapOf(store, [ours, theirs]) {
  const [lead, lag] = [leadOf(store, ours, theirs), leadOf(store, theirs, ours)];
  return (position) => Math.max(lead(position), lag(position));
}

/** Each order: its words, the array of the index that it needs, and what gives a case's key. Low keys come first. */
const ORDERS = {
  lowest: ["Lowest score first", "score", (store, [ours]) => meanOf(store, ours, "score")],
  highest: ["Highest score first", "score", (store, [ours]) => reversed(meanOf(store, ours, "score"))],
  gap: ["Widest gap first", "score", (store, columns) => reversed(gapOf(store, columns))],
  slowest: ["Slowest first", "latency", (store, [ours]) => reversed(meanOf(store, ours, "latency"))],
  dearest: ["Dearest first", "cost", (store, [ours]) => reversed(meanOf(store, ours, "cost"))],
  id: ["By id", null, (store) => (position) => withPaddedNumbers(store.index.ids[position])],
  question: ["By question", null, (store) => (position) => folded(store.texts[position].question.slice(0, 80))],
};

export function ordersOf(store) {
  const isKnown = (kind) => !kind || store.index.columns.some((column) => column[kind]?.some(Boolean));
  return Object.entries(ORDERS)
    .filter(([name, [, kind]]) => isKnown(kind) && (name !== "gap" || store.set.columns.length > 1))
    .map(([name, [words]]) => [name, words]);
}

/** In order of a key, with the cases that have none last. */
function sorted(positions, keyOf, count) {
  const keys = new Array(count);
  const [known, unknown] = [[], []];
  for (const position of positions) {
    keys[position] = keyOf(position);
    (Number.isNaN(keys[position]) ? unknown : known).push(position);
  }
  return known.sort((a, b) => (keys[a] < keys[b] ? -1 : Number(keys[a] > keys[b]))).concat(unknown);
}

/** The positions of the cases that match. Null while the texts that the choices need are still being read. */
export function matching(store, choices) {
  const { show, check, slice, cause, sort } = choices;
  const terms = termsOf(choices.q);
  if ((terms.length || sort === "question") && !store.hasAllTexts) return null;
  const columns = columnsOf(store, choices);
  if (columns.flat().includes(-1)) return [];
  const tests = [
    show && outcomeTest(store, show, columns),
    check && checkTest(store, check, columns),
    slice && sliceTest(store, slice),
    cause && causeTest(store, cause, columns),
    terms.length && searchTest(store, terms),
  ].filter(Boolean);
  const found = tests.reduce((kept, test) => kept.filter(test), positionsOf(store));
  return Object.hasOwn(ORDERS, sort ?? "") ? sorted(found, ORDERS[sort][2](store, columns), store.set.count) : found;
}
