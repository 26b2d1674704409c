"use strict";

/** What the frame offers to a job's own script. */
const skysift = {
  data: JSON.parse(document.getElementById("skysift-data").textContent),

  /** Offer rows (arrays of cells, the header first) as a CSV file in which names stay text. */
  downloadCsv(filename, rows) {
    const cell = (value) => {
      let text = String(value ?? "");
      if (/^(\s*[=+\-@]|[\t\r])/.test(text) && !Number.isFinite(Number(text))) text = `'${text}`;
      return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    };
    const lines = rows.map((row) => `${row.map(cell).join(",")}\n`);
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
    link.download = filename;
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  },
};

{
  const collator = new Intl.Collator("en", { numeric: true });

  /** Sort by a heading's column, reversing on a second click. Empty cells always come last. */
  const sortBy = (heading) => {
    const table = heading.closest("table");
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";

    const numeric = heading.classList.contains("number");
    const entries = Array.from(table.tBodies[0].rows, (row) => {
      const cell = row.cells[heading.cellIndex];
      const number = Number((cell.dataset.value ?? "").replace("inf", "Infinity"));
      return { row, empty: cell.textContent === "", key: numeric ? number : cell.textContent };
    });
    const compare = numeric ? (a, b) => (a > b) - (a < b) : collator.compare;
    entries.sort((a, b) => a.empty - b.empty || sign * compare(a.key, b.key));
    table.tBodies[0].replaceChildren(...entries.map((entry) => entry.row));
  };

  document.addEventListener("click", (event) => {
    const heading = event.target.closest("table.sortable th");
    if (heading) sortBy(heading);
  });

  document.addEventListener("input", (event) => {
    if (!event.target.matches(".table > input")) return;
    const wanted = event.target.value.trim().toLowerCase();
    for (const row of event.target.parentElement.querySelector("tbody").rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  });
}
