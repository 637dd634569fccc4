"use strict";
for (const box of document.querySelectorAll(".listing")) {
  const body = box.querySelector("tbody");
  const rows = [...body.rows];
  const headers = [...box.querySelectorAll("th")];
  const search = box.querySelector("input");
  const collator = new Intl.Collator(undefined, { numeric: true });

  headers.forEach((header, at) => header.addEventListener("click", () => {
    const before = header.getAttribute("aria-sort");
    const first = header.dataset.first;
    const order = before ? (before === "ascending" ? "descending" : "ascending") : first;
    const sign = order === "ascending" ? 1 : -1;
    const isText = header.classList.contains("name");
    const keyed = rows.map(row => {
      const text = row.cells[at].dataset.key ?? row.cells[at].textContent;
      return [isText ? text : parseFloat(text.replaceAll(",", "")), row];
    });
    // Blank cells go last in either order.
    keyed.sort(([a], [b]) => isText ? sign * collator.compare(a, b) : isNaN(a) - isNaN(b) || sign * (a - b) || 0);
    headers.forEach(other => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", order);
    body.replaceChildren();
    body.append(...keyed.map(([, row]) => row));
  }));

  search?.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(/\s+/);
    let shown = 0;
    for (const row of rows) {
      const names = `${row.cells[0].textContent} ${row.cells[1].textContent}`.toLowerCase();
      row.hidden = !words.every(word => names.includes(word));
      shown += !row.hidden;
    }
    box.querySelector("output").textContent = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} pairs`;
  });
}
