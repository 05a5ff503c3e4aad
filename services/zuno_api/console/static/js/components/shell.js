// What surrounds every page: the navigation, and who is signed in.

import { link } from "../address.js";
import { fill, h } from "../dom.js";
import { PAGES } from "../pages/index.js";
import { iconButton } from "./controls.js";
import { icon } from "./icons.js";
import { themeButton } from "./theme.js";

export const logo = () => h("img.logo", { src: link("/static/icon.svg"), alt: "" });

export function shell(signOut) {
  const main = h("main", { tabindex: -1 });
  const nav = h("nav", { "aria-label": "Pages" });
  const who = h("div.who");
  const menu = iconButton("menu", "Menu", () => (menu.ariaExpanded = menu.ariaExpanded !== "true"));
  const element = h(
    "div.shell",
    h("button.skip", { onclick: () => main.focus() }, "Skip to the page"),
    h(
      "header.sidebar",
      h("div.masthead", h("a.brand", { href: link("") }, logo(), "Zuno"), menu),
      nav,
      h(
        "div.account",
        who,
        themeButton(),
        iconButton("exit", "Sign out", () => signOut()),
      ),
    ),
    main,
  );

  function update(me, current) {
    const entry = (page) =>
      h(
        "a",
        { href: link(page.path), "aria-current": page.path === current?.path && "page" },
        icon(page.icon),
        page.title,
      );
    const group = (admin) => PAGES.filter((page) => Boolean(page.admin) === admin).map(entry);
    fill(nav, group(false), me.admin && [h("p", "Admin"), group(true)]);
    fill(who, h("strong", { title: me.name }, me.name), h("span", me.admin ? "Admin" : "Member"));
    menu.ariaExpanded = false;
  }

  return { element, main, update };
}
