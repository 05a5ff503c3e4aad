// Forms and modal dialogs. The browser traps the focus in a dialog, and closes it on Escape.

import { refresh } from "../address.js";
import { fill, h, uniqueId } from "../dom.js";
import { button } from "./controls.js";
import { notice, toast } from "./states.js";

/** `submit` gets the fields by name. If it fails, the form says why and keeps what was typed. */
export function form(submit, body, buttons) {
  const problem = h("div.problem", { role: "alert" });
  const element = h("form", body, problem, h("footer", buttons));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = true;
    fill(problem);
    try {
      await submit(Object.fromEntries(new FormData(element)));
    } catch (error) {
      fill(problem, notice("bad", error.message));
    } finally {
      element.ariaBusy = null;
    }
  });
  return element;
}

/** `content` is given the function that closes the dialog. */
export function dialog(title, content) {
  const id = uniqueId();
  const element = h("dialog", { "aria-labelledby": id, onclose: () => element.remove() });
  fill(
    element,
    h("h2", { id }, title),
    content(() => element.close()),
  );
  document.body.append(element);
  element.showModal();
  return element;
}

export function formDialog({ title, action, kind = "primary", submit }, ...body) {
  dialog(title, (close) =>
    form((values) => submit(values).then(close), body, [
      button("Cancel", close),
      h(`button.button.${kind}`, action),
    ]),
  );
}

/** Ask before something that cannot be undone. */
export function confirmDialog({ title, action, submit }, consequence) {
  formDialog({ title, action, submit, kind: "danger" }, h("p", consequence));
}

/** Say that a change was made, and show the page with it. */
export function changed(message) {
  toast(message);
  refresh();
}
