// @ts-check
// These are optional enhancements. Every page works without them.

/** Moves a sign-in link's secret from the address into the form. Only pressing the button uses it up. */
function takeLink() {
  const field = document.getElementById("link");
  if (!(field instanceof HTMLInputElement) || !location.hash) return;
  field.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  field.closest(".field")?.setAttribute("hidden", "");
  const how = document.getElementById("how");
  if (how) how.textContent = "This link signs you in, once, on this browser.";
  const button = document.getElementById("sign-in");
  button?.classList.add("primary");
  button?.focus();
}

/** @param {Element} button */
async function copy(button) {
  const code = button.previousElementSibling;
  if (!code) return;
  try {
    await navigator.clipboard.writeText(code.textContent ?? "");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  } catch {
    getSelection()?.selectAllChildren(code);
  }
}

/** @param {Node | null} kept a node whose menu stays open */
function closeMenus(kept) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(kept)) menu.removeAttribute("open");
  }
}

takeLink();
addEventListener("hashchange", takeLink);

addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  closeMenus(target);
  if (target.matches("[data-copy]")) copy(target);
});

addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  document.activeElement?.closest(".menu[open]")?.querySelector("summary")?.focus();
  closeMenus(null);
});

// The plan must match the selected version.
addEventListener("change", ({ target }) => {
  if (target instanceof HTMLSelectElement && target.matches("[data-submit]")) target.form?.requestSubmit();
});

// A slow form shows that it is busy, and is not sent twice.
addEventListener("submit", (event) => {
  const button = event.submitter;
  if (!button?.dataset.busy) return;
  if (button.hasAttribute("aria-busy")) return event.preventDefault();
  const label = button.textContent;
  button.setAttribute("aria-busy", "true");
  button.textContent = button.dataset.busy;
  addEventListener("pagehide", () => {
    button.removeAttribute("aria-busy");
    button.textContent = label;
  }, { once: true });
});
