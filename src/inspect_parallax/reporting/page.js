"use strict";
const AT_FIRST = 10;
const form = document.getElementById("filters");
const results = [...document.querySelectorAll(".result")];
const texts = new Map();
const unfolded = new Set();

function textOf(item) {
  if (!texts.has(item)) {
    const parts = item.querySelectorAll(":scope > p, :scope > details > summary, .turn > div, .label, .place code");
    texts.set(item, [...parts].map((part) => part.textContent).join("\n").toLowerCase());
  }
  return texts.get(item);
}

function filter() {
  const { text, model, category, outcome, direction } = Object.fromEntries(new FormData(form));
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const narrows = Boolean(words.length || category || outcome || direction);
  let total = 0;
  for (const result of results) {
    const most = unfolded.has(result) ? Infinity : AT_FIRST;
    let count = 0;
    for (const item of result.querySelectorAll(".item")) {
      const fits =
        (!category || item.dataset.category === category) &&
        (!outcome || item.dataset.outcome === outcome) &&
        (!direction || item.dataset.direction === direction) &&
        words.every((word) => textOf(item).includes(word));
      item.hidden = !fits || ++count > most;
    }
    result.hidden = (Boolean(model) && result.dataset.model !== model) || (narrows && !count);
    result.open ||= narrows && !result.classList.contains("baseline");
    total += result.hidden ? 0 : count;
    const more = result.querySelector(".more");
    if (more) Object.assign(more, { hidden: count <= most, textContent: `Show all ${count} items` });
  }
  for (const question of document.querySelectorAll(".question")) {
    question.hidden = !question.querySelector(".result:not([hidden])");
  }
  const found = total === 1 ? "1 item matches." : `${total} items match.`;
  document.getElementById("matches").textContent = narrows || model ? found : "";
}

function reveal(hash) {
  const result = results.find((one) => `#${one.id}` === hash);
  if (!result) return;
  form.reset();
  filter();
  result.open = true;
  result.querySelector(".item > details")?.setAttribute("open", "");
  result.querySelector("summary").focus();
  result.scrollIntoView();
}

function remember(link) {
  const fields = Object.fromEntries(new FormData(form));
  history.replaceState({ fields, link: [...document.links].indexOf(link) }, "");
}

function restore({ fields, link }) {
  for (const [name, value] of Object.entries(fields)) form.elements[name].value = value;
  filter();
  document.links[link].focus();
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
// The fields are cleared only after this event.
form.addEventListener("reset", () => setTimeout(filter));
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  if (link?.getAttribute("href").startsWith("#")) remember(link);
  // A browser shows a local file in place of saving it, but saves the copy that is in the page.
  if (link?.download.endsWith(".svg")) link.href = link.closest("figure").querySelector("img").src;
  if (target.matches(".more")) {
    const result = target.closest(".result");
    const next = result.querySelectorAll(".item:not([hidden])").length;
    unfolded.add(result);
    filter();
    result.querySelectorAll(".item:not([hidden])")[next].querySelector("summary")?.focus();
  }
  // A link to where the page already is changes no hash.
  if (target.closest("a.verdict")?.hash === location.hash) setTimeout(reveal, 0, location.hash);
});
addEventListener("hashchange", () => (history.state ? restore(history.state) : reveal(location.hash)));
filter();
reveal(location.hash);
