// The sections of figures, from the same blocks as the Markdown report.
import { useContext } from "preact/hooks";
import { Link } from "app/address.js";
import { Printing } from "app/context.js";
import { useFolded } from "app/folding.js";
import { html } from "app/html.js";

const MOST_ROWS = 15;
const LONG_CELL = 45; // characters; a column with a longer cell wraps
const PAPER_WIDTH = 122; // characters that fit across a sheet
const NARROWEST_WRAPPED = 24;

/** Part the blocks at their headings. */
export function sectionsOf(blocks) {
  const sections = [];
  for (const block of blocks) {
    if (block.type === "Heading") sections.push({ title: block.text, blocks: [] });
    else sections.at(-1).blocks.push(block);
  }
  return sections;
}

/** The numbers of the columns in groups that each fit on paper, with the columns that name a row in all of them. */
function groupsForPaper(widths, keys) {
  const columns = [...widths.keys()];
  const widthOf = (group) => group.reduce((sum, column) => sum + Math.min(widths[column], NARROWEST_WRAPPED) + 3, 0);
  const groups = [columns.slice(0, keys)];
  for (const column of columns.slice(keys)) {
    const last = groups.at(-1);
    if (last.length > keys && widthOf([...last, column]) > PAPER_WIDTH) groups.push([...columns.slice(0, keys), column]);
    else last.push(column);
  }
  return groups;
}

function Table({ title, header, rows, note, keys, links }) {
  const isPrinting = useContext(Printing);
  const [shown, more] = useFolded(rows, MOST_ROWS, "rows");
  const widths = header.map((name, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column].length), Math.max(...name.split(" ").map((word) => word.length))),
  );
  const kind = (column) => (widths[column] > LONG_CELL ? "long" : "");

  function cell(row, number, column) {
    if (column >= keys) return html`<td class=${kind(column)}>${row[column]}</td>`;
    return html`<th scope="row" class=${kind(column)}><${Link} to=${column === keys - 1 && links[number]}>${row[column]}<//></th>`;
  }

  const groups = isPrinting ? groupsForPaper(widths, keys) : [[...header.keys()]];
  return html`${groups.map(
      (columns) => html`<div class="scroll" role="group" aria-label=${title} tabindex="0">
        <table>
          <thead>
            <tr>
              ${columns.map((column) => html`<th scope="col">${header[column]}</th>`)}
            </tr>
          </thead>
          <tbody>
            ${shown.map((row, number) => html`<tr>${columns.map((column) => cell(row, number, column))}</tr>`)}
          </tbody>
        </table>
      </div>`,
    )}
    ${more} ${note && html`<p class="note">${note}</p>`}`;
}

function Lines({ items, links }) {
  const [shown, more] = useFolded(items, MOST_ROWS, "lines");
  return html`${shown.map((item, n) => html`<p>${item} ${links[n] && html`<${Link} to=${links[n]}>Open<//>`}</p>`)}${more}`;
}

const COMPONENTS = { Table, Lines };

export function Section({ title, blocks }) {
  return html`<section>
    <h2>${title}</h2>
    ${blocks.map((block) => html`<${COMPONENTS[block.type]} ...${block} title=${title} />`)}
  </section>`;
}
