// Light or dark. The default is the system's.

export function restoreTheme() {
  document.documentElement.dataset.theme = sessionStorage.getItem("theme") ?? "system";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  sessionStorage.setItem("theme", (sessionStorage.getItem("theme") ?? system) === "dark" ? "light" : "dark");
  restoreTheme();
}
