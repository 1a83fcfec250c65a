// The two kinds of chart. Every place on an axis comes worked out, from 0 to 1, by `views/axes.py`.
import { Link } from "app/address.js";
import { useFolded } from "app/folding.js";
import { percent } from "app/format.js";
import { html } from "app/html.js";

const MOST_ROWS = 10;
const MOST_NUMBERED_POINTS = 45;

function Interval({ mark, ticks }) {
  return html`<div class="track" aria-hidden="true">
    ${ticks.map(([at]) => html`<i class="grid" style=${{ left: percent(at) }} />`)}
    ${mark?.low != null && html`<i class="range" style=${{ left: percent(mark.low), width: percent(mark.high - mark.low) }} />`}
    ${mark?.strict != null && html`<i class="dot hollow" style=${{ left: percent(mark.strict) }} />`}
    ${mark && html`<i class="dot" style=${{ left: percent(mark.at) }} />`}
  </div>`;
}

const Axis = ({ ticks }) =>
  html`<div class="axis" aria-hidden="true">
    ${ticks.map(([at, label]) => html`<span style=${{ left: percent(at) }}>${label}</span>`)}
  </div>`;

function Value({ text }) {
  const [value, ...interval] = text.split(" ");
  return html`<b>${value}</b> <span class="soft">${interval.join(" ")}</span>`;
}

export function IntervalTable({ table: { header, rows, note, links }, marks, ticks, subtitles, marks_note }) {
  const [shown, more] = useFolded(rows, MOST_ROWS, "rows");
  const [name, metric, ...others] = header;
  return html`<table class="ranking">
      <thead>
        <tr>
          <th scope="col" class="name">${name}</th>
          <td class="drawn"><${Axis} ticks=${ticks} /></td>
          <th scope="col" class="value">${metric}</th>
          ${others.map((title) => html`<th scope="col" class="number">${title}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${shown.map(
          ([label, value, ...cells], n) => html`<tr>
            <th scope="row" class="name">
              ${rows.length > 1 && html`<span class="rank">${n + 1}</span>`}
              <${Link} to=${links[n]}>${label}<//> ${subtitles[n] && html`<span class="soft">${subtitles[n]}</span>`}
            </th>
            <td class="drawn"><${Interval} mark=${marks[n]} ticks=${ticks} /></td>
            <td class="value"><${Value} text=${value} /></td>
            ${cells.map((cell, column) => html`<td class="number" data-title=${others[column]}>${cell}</td>`)}
          </tr>`,
        )}
      </tbody>
    </table>
    ${more}
    <p class="note">${note} ${marks_note}</p>`;
}

function Point({ point: { number, name, x, y }, isFilled, isNumbered }) {
  const place = { left: percent(x), bottom: percent(y.at) };
  return html`<i class="point ${isFilled ? "" : "pale"} ${isNumbered ? "numbered" : ""}" style=${place} title=${name}>
    ${isNumbered && number}
  </i>`;
}

/** The score with failures as wrong, joined to its point. */
function StrictPoint({ x, y }) {
  const bottom = percent(Math.min(y.at, y.strict));
  return html`<i class="drop" style=${{ left: percent(x), bottom, height: percent(Math.abs(y.at - y.strict)) }} />
    <i class="point hollow" style=${{ left: percent(x), bottom: percent(y.strict) }} />`;
}

export function Plot({ title, points, line, x_title, x_ticks, y_ticks, note, has_legend }) {
  const byNumber = new Map(points.map((point) => [point.number, point]));
  const corners = line.map((number) => byNumber.get(number)).map(({ x, y }) => `${x},${1 - (y.strict ?? y.at)}`);
  const isNumbered = has_legend && points.length <= MOST_NUMBERED_POINTS;
  const whisker = ({ x, y }) => ({ left: percent(x), bottom: percent(y.low), height: percent(y.high - y.low) });
  return html`<figure class=${has_legend ? "with-legend" : ""}>
    <figcaption>${title}</figcaption>
    <div class="frame" role="img" aria-label="${title}. The tables have the same figures.">
      <div class="plot">
        ${y_ticks.map(([at, label]) => html`<i class="level" style=${{ bottom: percent(at) }}><span>${label}</span></i>`)}
        <svg viewBox="0 0 1 1" preserveAspectRatio="none"><polyline points=${corners.join(" ")} /></svg>
        ${points.map((point) => point.y.low != null && html`<i class="whisker" style=${whisker(point)} />`)}
        ${points.map((point) => point.y.strict != null && html`<${StrictPoint} ...${point} />`)}
        ${points.toReversed().map((point) => html`<${Point} point=${point} isFilled=${line.includes(point.number)} isNumbered=${isNumbered} />`)}
      </div>
      <${Axis} ticks=${x_ticks} />
      <p class="axis-title">${x_title}</p>
    </div>
    ${has_legend &&
    html`<div class="legend">
      <ul>
        ${points.map((point) => html`<li><span class="rank">${point.number}</span>${point.name}</li>`)}
      </ul>
      <p class="note">${note}</p>
    </div>`}
    ${!has_legend && note && html`<p class="note">${note}</p>`}
  </figure>`;
}
