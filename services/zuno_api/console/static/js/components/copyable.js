// Text that is meant to be pasted somewhere else.

import { h } from "../dom.js";
import { button } from "./controls.js";

export function copyable(name, text) {
  const code = h("code", text);
  const copy = button("Copy", write, { name: `Copy ${name}` });

  async function write() {
    getSelection().selectAllChildren(code);
    // Browsers offer the clipboard only over HTTPS and on localhost.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else document.execCommand("copy");
    copy.textContent = "Copied";
  }

  return h("div.copyable", code, copy);
}
