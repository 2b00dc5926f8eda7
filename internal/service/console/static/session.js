// @ts-check
// A session's pages may be below a random path, which keeps its cookie from the host's other ports. This hides that path
// from the address bar, so that an address can be shared or kept, and remembers it where only this origin can read it.

const { base, resume } = document.body.dataset;

/** @param {string} path the session's path */
function hide(path) {
  localStorage.setItem("base", path);
  const page = location.pathname;
  history.replaceState(null, "", page.slice(path.length) + location.search + location.hash);
  // Relative links and forms must still lead below the path.
  addEventListener("click", ({ target }) => {
    const link = target instanceof Element && target.closest('a[href^="?"]');
    if (link) link.setAttribute("href", page + link.getAttribute("href"));
  });
  addEventListener("submit", ({ target }) => {
    if (target instanceof HTMLFormElement && !target.hasAttribute("action")) target.setAttribute("action", page);
  });
}

/** Redirects from the sign-in page to the saved session, once. If the session has ended, the browser comes back and stays. */
function resumeSession() {
  const path = localStorage.getItem("base");
  const isLink = /^#\w+-\w{26,}$/.test(location.hash);
  if (!path || isLink) return;
  localStorage.removeItem("base");
  const next = new URLSearchParams(location.search).get("next");
  location.replace(path + (next?.startsWith("/projects/") ? next : "/") + location.hash);
}

if (base) hide(base);
else if (resume !== undefined) resumeSession();
