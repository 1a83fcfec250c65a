// The reader's choices live in the address and nowhere else, so Back, reload and a sent link all agree with the page.
//
// The choices: set, q, show, arm, against, check, slice, cause, sort, page and case.
import { useLayoutEffect, useState } from "preact/hooks";
import { html } from "app/html.js";

const listeners = new Set();
const announce = () => listeners.forEach((listener) => listener());
addEventListener("hashchange", announce);
addEventListener("popstate", announce);

export const choicesIn = (address) => Object.fromEntries(new URLSearchParams(address.slice(1)));

export function addressOf(choices) {
  return `#${new URLSearchParams(Object.entries(choices).filter(([, value]) => value))}`;
}

/** Go to these choices. With `replace`, Back skips the present ones. */
export function choose(choices, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(choices));
  announce();
}

export function useChoices() {
  const [address, setAddress] = useState(location.hash);
  useLayoutEffect(() => {
    const listener = () => setAddress(location.hash);
    listeners.add(listener);
    return () => listeners.delete(listener);
  }, []);
  return choicesIn(address);
}

export function goToSection(id) {
  const section = document.getElementById(id);
  section?.scrollIntoView();
  section?.focus({ preventScroll: true });
}

/** A link to some of this page's cases, or to another page. With no `to`, only its words. */
export function Link({ to, children }) {
  if (!to) return children;
  function follow(event) {
    if (!to.startsWith("#") || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const choices = choicesIn(to);
    choose(choices);
    if (!choices.case) goToSection("cases");
  }
  return html`<a href=${to} onClick=${follow}>${children}</a>`;
}

export function Links({ links }) {
  if (!links.length) return null;
  return html`<ul class="links">
    ${links.map(([words, to]) => html`<li><${Link} to=${to}>${words}<//></li>`)}
  </ul>`;
}
