// The whole page: its bar, the overviews, the sections of figures, and the cases.
import { useLayoutEffect, useState } from "preact/hooks";
import { goToSection } from "app/address.js";
import { Cases } from "app/cases.js";
import { Printing } from "app/context.js";
import { html } from "app/html.js";
import { Banner, Overview } from "app/overview.js";
import { Section, sectionsOf } from "app/sections.js";

function ThemeButton() {
  const [isDark, setDark] = useState(matchMedia("(prefers-color-scheme: dark)").matches);
  const [isChosen, setChosen] = useState(false);
  useLayoutEffect(() => {
    if (isChosen) document.documentElement.dataset.theme = isDark ? "dark" : "light";
  }, [isDark, isChosen]);
  function toggle() {
    setDark(!isDark);
    setChosen(true);
  }
  return html`<button type="button" class="quiet" onClick=${toggle}>${isDark ? "Light" : "Dark"} theme</button>`;
}

function Bar({ title, hasCases }) {
  const places = [["summary", "Summary"], ["figures", "Figures"], ...(hasCases ? [["cases", "Cases"]] : [])];
  return html`<header class="bar">
    <p><b>evalkit</b> ${title}</p>
    <nav aria-label="Sections">
      ${places.map(([id, name]) => html`<button type="button" class="quiet" onClick=${() => goToSection(id)}>${name}</button>`)}
      <${ThemeButton} />
    </nav>
  </header>`;
}

export function Report({ data, stores, isPrinting }) {
  const { title, banner, overviews, blocks } = data;
  return html`<${Printing.Provider} value=${isPrinting}>
    <${Bar} title=${title} hasCases=${stores.length > 0} />
    <main>
      <div id="summary" tabindex="-1">
        ${banner && html`<${Banner} ...${banner} />`}
        ${overviews.map((overview, number) => html`<${Overview} ...${overview} isFirst=${number === 0} />`)}
      </div>
      <div id="figures" tabindex="-1">${sectionsOf(blocks).map((section) => html`<${Section} ...${section} />`)}</div>
      ${stores.length > 0 && html`<${Cases} stores=${stores} />`}
    </main>
  <//>`;
}
