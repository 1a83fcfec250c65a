// Long lists show their start, and the rest on request. On paper they are whole.
import { useContext, useState } from "preact/hooks";
import { Printing } from "app/context.js";
import { count } from "app/format.js";
import { html } from "app/html.js";

/** The items to show, and the button that shows all of them, if it is needed. */
export function useFolded(items, most, noun) {
  const [isOpen, setOpen] = useState(false);
  const isPrinting = useContext(Printing);
  if (isPrinting || items.length <= most + 1) return [items, null];
  const words = isOpen ? "Show fewer" : `Show all ${count(items.length)} ${noun}`;
  const button = html`<button type="button" class="quiet more" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
    ${words}
  </button>`;
  return [isOpen ? items : items.slice(0, most), button];
}
