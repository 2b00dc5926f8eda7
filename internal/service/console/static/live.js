// @ts-check
// Keeps a page current: fetches it again and changes only what differs, which preserves focus, selection and typed text.

const main = document.querySelector("main");
const toast = document.getElementById("toast");

/**
 * @param {Node} a
 * @param {Node} b
 * @returns {boolean} whether a can be made into b
 */
function isSameNode(a, b) {
  const id = (/** @type {Node} */ node) => (node instanceof Element ? node.getAttribute("id") : null);
  return a.nodeName === b.nodeName && id(a) === id(b);
}

/**
 * Updates a node to match a fresh one. Forms and open details belong to the user, and are left alone.
 * @param {Node} node
 * @param {Node} fresh
 */
function morph(node, fresh) {
  if (!(node instanceof Element && fresh instanceof Element)) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node instanceof HTMLFormElement || node.isEqualNode(fresh)) return;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  // A node that stays is never moved, since that would take its focus.
  const rest = [...node.childNodes];
  for (const wanted of [...fresh.childNodes]) {
    const at = wanted instanceof Element ? rest.findIndex((old) => isSameNode(old, wanted)) : rest[0] && isSameNode(rest[0], wanted) ? 0 : -1;
    if (at < 0) {
      node.insertBefore(wanted, rest[0] ?? null);
      continue;
    }
    for (const gone of rest.splice(0, at)) gone.remove();
    morph(/** @type {Node} */ (rest.shift()), wanted);
  }
  for (const gone of rest) gone.remove();
}

/** @returns {Promise<boolean>} whether the service answered */
async function refresh() {
  const response = await fetch((document.body.dataset.base ?? "") + location.pathname + location.search, { signal: AbortSignal.timeout(20_000) });
  if (response.status >= 500) return false;
  if (response.redirected) location.replace(response.url);
  else if (!response.ok) location.reload();
  else {
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
    if (main && fresh) morph(main, fresh);
  }
  return true;
}

async function poll() {
  for (;;) {
    const busy = main?.querySelector(".sign.busy");
    await new Promise((resolve) => setTimeout(resolve, busy ? 700 : 2500));
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    if (!getSelection()?.isCollapsed) continue; // Someone is copying.
    const answered = await refresh().catch(() => false);
    const text = answered ? "" : "The service does not answer, so this may be out of date. Trying again…";
    if (toast && toast.textContent !== text) toast.textContent = text;
  }
}

if (main?.hasAttribute("data-live")) poll();
