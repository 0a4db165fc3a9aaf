// Sorts a table by a click on a heading, and gives long ones a search box.
const words = new Intl.Collator(undefined, { numeric: true });

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const value = (row) => parseFloat(text(row).replaceAll(",", ""));
  // Empty cells go last in both directions.
  const order = heading.classList.contains("number")
    ? (a, b) => isNaN(value(a)) - isNaN(value(b)) || sign * (value(a) - value(b))
    : (a, b) => sign * words.compare(text(a), text(b));
  body.append(...[...body.rows].sort(order));
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

for (const heading of document.querySelectorAll("th")) {
  heading.tabIndex = 0;
  heading.onclick = () => sortBy(heading);
  heading.onkeydown = (event) => event.key === "Enter" && sortBy(heading);
}

for (const frame of document.querySelectorAll(".long")) {
  const rows = [...frame.querySelector("tbody").rows];
  const box = document.createElement("input");
  box.type = "search";
  box.placeholder = box.ariaLabel = `Search ${rows.length.toLocaleString("en")} rows`;
  box.oninput = () => {
    const wanted = box.value.trim().toLowerCase();
    for (const row of rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
  };
  frame.before(box);
}

onbeforeprint = () => document.querySelectorAll("details").forEach((part) => (part.open = true));
