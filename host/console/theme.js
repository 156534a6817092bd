// A classic script, so that it runs before the first paint and the wrong theme never flashes.
{
  const STORED = "skep.theme";
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  /** @type {string | null} */
  let chosen = null;
  try {
    chosen = localStorage.getItem(STORED);
  } catch {
    // The browser blocks storage, so a choice lasts as long as the page.
  }

  const apply = () => {
    const theme = chosen ?? systemTheme();
    document.documentElement.dataset.theme = theme;
    document.getElementById("theme")?.setAttribute("aria-pressed", String(theme === "dark"));
  };

  const toggle = () => {
    const next = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    // Choosing what the system has means following it again.
    chosen = next === systemTheme() ? null : next;
    apply();
    try {
      if (chosen) localStorage.setItem(STORED, chosen);
      else localStorage.removeItem(STORED);
    } catch {
      // As above.
    }
  };

  apply();
  system.addEventListener("change", apply);
  addEventListener("DOMContentLoaded", () => {
    apply();
    document.getElementById("theme")?.addEventListener("click", toggle);
  });
}
