// The summary, which sorts and filters, and the table of agreement.

const summaryBody = byId("summary").querySelector("tbody");
const summaryRows = [...summaryBody.rows];
const headers = [...byId("summary").querySelectorAll("thead th")];

function sortBy(header) {
  const isNumber = header.classList.contains("number");
  const current = header.getAttribute("aria-sort");
  const descending = current ? current === "ascending" : isNumber;
  for (const other of headers) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const text = (row) => row.cells[header.cellIndex].textContent;
  const number = (row) => (text(row) === "–" ? -1 : Number(text(row)));
  const { compare } = new Intl.Collator("en", { numeric: true });
  const order = (a, b) => (isNumber ? number(a) - number(b) : compare(text(a), text(b)));
  fill(summaryBody, [...summaryRows].sort((a, b) => (descending ? order(b, a) : order(a, b))));
}

for (const header of headers) header.addEventListener("click", () => sortBy(header));

const VERDICTS = ["legal", "illegal", "wrong", "undecided", "unknown", "failed"];

function filterRows() {
  const { value } = byId("filter");
  const matches = (row, word) => VERDICTS.includes(word)
    ? row.dataset.verdict === word || [...row.cells].some((cell) => cell.textContent === word)
    : row.textContent.toLowerCase().includes(word);
  for (const row of summaryRows) row.hidden = !value.toLowerCase().split(/\s+/).every((word) => matches(row, word));
  byId("no-rows").textContent = `No pair matches “${value.trim()}”.`;
  byId("no-rows").hidden = summaryRows.some((row) => !row.hidden);
  resetRows();
}

const resetRows = oneTabStop(summaryBody, "a");
oneTabStop(byId("summary").querySelector("thead"), "button");
byId("filter").addEventListener("input", filterRows);

summaryBody.addEventListener("click", ({ target }) => {
  const link = target.closest("tr")?.querySelector("a");
  if (link?.hash === location.hash) followAddress();
  else if (link && target !== link) link.click();
});

const agreementCells = [...document.querySelectorAll("#agreement button")];
const resetParting = byId("parting") && oneTabStop(byId("parting"), "a");
if (agreementCells.length) oneTabStop(byId("agreement"), "button");

function showParting(cell) {
  const { first, second } = cell.dataset;
  for (const other of agreementCells) other.setAttribute("aria-pressed", other === cell);
  const parting = data.contrasts.filter(
    ([, a, b, differences]) => differences.length && [a, b].includes(first) && [a, b].includes(second),
  );
  const [, one = first, other = second] = parting[0] ?? [];
  byId("parting-title").textContent = parting.length
    ? `${one} against ${other}: they part on ${counted(parting.length, "kernel")}`
    : `${one} and ${other} agree throughout`;
  fill(byId("parting"), parting.map(([kernel, , target, differences]) => [
    element("dt", {}, element("a", { href: linkTo(kernel, target) }, kernel)),
    element("dd", {}, lines(differences)),
  ]));
  resetParting();
}

for (const cell of agreementCells) cell.addEventListener("click", () => showParting(cell));
if (agreementCells.length) {
  // The closest two targets that do part have the most telling list.
  const closeness = (cell) => cell.style.getPropertyValue("--share") % 1;
  showParting(agreementCells.reduce((best, cell) => (closeness(cell) > closeness(best) ? cell : best)));
}
