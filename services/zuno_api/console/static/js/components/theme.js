// Light or dark: the system's choice, until the person makes their own.

import { iconButton } from "./controls.js";

const THEME = "zuno.theme";
const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "system";
}

export const themeButton = () =>
  iconButton("theme", "Switch between light and dark", () => {
    const other = (localStorage.getItem(THEME) ?? systemTheme()) === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem(THEME);
    else localStorage.setItem(THEME, other);
    applyTheme();
  });
