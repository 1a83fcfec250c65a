// Numbers of single cases. Those of the summary come as text, from `text/figures.py`.

export const count = (number) => number.toLocaleString("en");

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Three decimals, and more where those would round a part score to none or to full marks. */
export function decimal(value) {
  const short = Number(value.toFixed(3));
  return String(Number.isInteger(short) ? Number(value.toFixed(6)) : short);
}

export const money = (usd) => `$${usd === 0 || usd >= 1 ? usd.toFixed(2) : usd.toFixed(usd >= 0.001 ? 4 : 6)}`;

export const duration = (seconds) => (seconds >= 1 ? `${seconds.toFixed(1)} s` : `${Number((1000 * seconds).toPrecision(3))} ms`);

export const place = (document, page) => [document, page != null && `page ${page}`].filter(Boolean).join(", ");

export const percent = (share) => `${100 * share}%`;

export const shortened = (text, most) => (text.length > most ? `${[...text].slice(0, most).join("")}…` : text);
