// Tables. On a narrow screen each row becomes a block, with the column's title over each value.

import { api } from "../api.js";
import { h } from "../dom.js";
import { button } from "./controls.js";

/** A column is `{ title, cell(row), kind }`, where `kind` may be "number", "wide" or "buttons". */
export function table(columns, rows) {
  const heading = ({ title, kind }) => h("th", { scope: "col", class: kind }, h("span", title));
  const body = h(
    "tbody",
    rows.map((row) => tableRow(columns, row)),
  );
  return h("div.table", h("table", h("thead", h("tr", columns.map(heading))), body));
}

export const number = (title, cell) => ({ title, cell, kind: "number" });

/** A table of a list's first page, with a button for the next. */
export async function pagedTable(columns, address, query, whenEmpty) {
  let page = await api.get(address, query);
  if (!page.data.length) return whenEmpty;
  const element = table(columns, page.data);
  const more = h(
    "div.more",
    button("Show more", async () => {
      page = await api.get(address, { ...query, cursor: page.cursor });
      element.querySelector("tbody").append(...page.data.map((row) => tableRow(columns, row)));
      more.hidden = !page.cursor;
    }),
  );
  return [element, page.cursor && more];
}

function tableRow(columns, row) {
  const data = ({ title, kind, cell }) => h("td", { class: kind, "data-title": title }, cell(row));
  return h("tr", columns.map(data));
}
