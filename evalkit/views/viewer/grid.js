"use strict";
// Everything from the data reaches the page as a text node, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PAGE = 100;
let shown = PAGE;

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  const spelled = (text) => text.replace(/[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]/g, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, "0")}`);
  node.append(...children.flat(2).filter(Boolean).map((child) => (typeof child === "string" ? spelled(child) : child)));
  return node;
}

function pill(cell) {
  if (cell.status === "failed") return make("span", "pill failed", "failed");
  if (cell.value === undefined) return make("span", "pill", cell.status === "ok" ? "n/a" : cell.status);
  const kind = cell.value >= 1 ? "right" : cell.value <= 0 ? "wrong" : "partial";
  const label = cell.status !== "ok" ? cell.status : [0, 1].includes(cell.value) ? kind : cell.value.toFixed(2);
  return make("span", `pill ${kind}`, label);
}

for (const item of data.cases) {
  const cells = item.arms.flat();
  const means = item.arms
    .map((repeats) => repeats.map((cell) => cell.value).filter((value) => value !== undefined))
    .filter((values) => values.length)
    .map((values) => values.reduce((a, b) => a + b) / values.length);
  item.is = {
    wrong: cells.some((cell) => cell.value < 1),
    failed: cells.some((cell) => cell.status === "failed"),
    disputed: cells.some((cell) => cell.disputed),
    disagree: new Set(means).size > 1,
  };
  item.labels = Object.entries(item.slices).flatMap(([field, value]) => [value].flat().map((v) => `${field}: ${v}`));
  item.causes = cells.map((cell) => cell.cause).filter(Boolean);
  item.words = [item.id, item.question, ...item.gold, ...cells.map((c) => c.reply ?? c.failure)].join("\n").normalize().toLowerCase();
}
for (const [id, key] of [["slice", "labels"], ["cause", "causes"]]) {
  const values = [...new Set(data.cases.flatMap((item) => item[key]))].sort();
  byId(id).append(...values.map((value) => new Option(value, value)));
  byId(id).hidden = !values.length;
}
if (data.cases.some((item) => item.is.disputed)) byId("show").append(new Option("Rules and judge disagree", "disputed"));
byId("grid").tHead.rows[0].append(...data.arms.map(([name], n) => make("th", `c${n % 6}`, name)));

const part = (title, ...content) => content.flat().some(Boolean) && [make("h4", "", title), ...content.flat()];
const verbatim = (text) => text && make("pre", "", text);
const place = ([name, page]) => (page ? `${name}, page ${page}` : name);

function replyPanel(cell, [name, description], repeat) {
  const passages = (cell.passages ?? []).map((p) => make("details", "", make("summary", "", place(p)), verbatim(p[2])));
  return make(
    "section",
    "",
    make("h3", "", `${name}${repeat ? ` (repeat ${repeat + 1})` : ""} `, pill(cell), cell.reused && make("span", "pill", "reused"), cell.cut && make("span", "pill", "context cut")),
    make("p", "note", description),
    part("Failure", verbatim(cell.failure)),
    part("Cause", cell.cause && make("p", "", cell.cause)),
    part("Reply", verbatim(cell.reply)),
    part("Extracted answer", verbatim(cell.answer)),
    part("Scores", cell.scores.map(([metric, value, why]) => make("p", "", make("b", "", `${metric} ${+value.toFixed(3)} `), why))),
    part("Cited", cell.citations?.length && make("p", "", cell.citations.map(place).join("; "))),
    part(`Passages (${passages.length} of ${cell.retrieved})`, passages),
    cell.response && make("details", "", make("summary", "", "Whole response"), verbatim(cell.response)),
  );
}

function openCase(item) {
  byId("case").lastElementChild.replaceChildren(
    make(
      "div",
      "",
      make("h3", "", item.id),
      make("p", "note", item.labels.join(" · ")),
      part("Prompt", verbatim(item.prompt)),
      part("Gold", verbatim(item.gold.join("\n")), item.evidence.length && make("p", "note", `Evidence: ${item.evidence.join(", ")}`)),
      make("div", "replies", item.arms.map((repeats, n) => repeats.map((cell, r) => replyPanel(cell, data.arms[n], r)))),
    ),
  );
  byId("case").showModal();
}

function row(item) {
  const cells = item.arms.map((repeats) => make("td", "", repeats.map(pill), repeats[0].cause && make("small", "", repeats[0].cause)));
  const node = make("tr", "", make("td", "long", item.question.slice(0, 200), make("small", "", item.id)), cells);
  node.tabIndex = 0;
  node.onclick = () => openCase(item);
  node.onkeyup = (event) => event.key === "Enter" && openCase(item);
  return node;
}

function draw() {
  const [show, slice, cause, search] = ["show", "slice", "cause", "search"].map((id) => byId(id).value);
  const words = search.normalize().toLowerCase();
  const found = data.cases.filter(
    (item) => (!show || item.is[show]) && (!slice || item.labels.includes(slice)) && (!cause || item.causes.includes(cause)) && item.words.includes(words),
  );
  byId("grid").tBodies[0].replaceChildren(...found.slice(0, shown).map(row));
  byId("more").hidden = found.length <= shown;
  const subset = ` This page holds a subset of the run's ${data.total.toLocaleString("en")} cases, failed, disputed and wrong ones first; scores.parquet has all.`;
  byId("count").textContent = `${found.length} of ${data.cases.length} cases match.${data.cases.length < data.total ? subset : ""}`;
}

document.querySelector(".filters").oninput = () => ((shown = PAGE), draw());
byId("more").onclick = () => ((shown += 2 * PAGE), draw());
draw();
