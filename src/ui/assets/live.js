// Keeps an open page up with the registry, as its `data-live` asks: see `Live` in layout.rs.

/** Counts requests, so that a slow answer cannot replace a later one. */
let asked = 0;

/** @param {Document} page */
function mainOf(page) {
  return /** @type {HTMLElement} */ (page.querySelector("main"));
}

export function followChanges() {
  /** @type {EventSource | undefined} */
  let source;
  // A browser allows six connections to one server, so a tab that is out of sight holds none.
  const connect = () => {
    source?.close();
    if (document.hidden) return;
    const offline = /** @type {HTMLElement} */ (document.getElementById("offline"));
    source = new EventSource("/changes");
    source.onerror = () => setTimeout(() => (offline.hidden = source?.readyState === EventSource.OPEN), 1000);
    source.onmessage = ({ data }) => {
      offline.hidden = true;
      if (data !== mainOf(document).dataset.version) void refresh(false);
    };
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

/** @param {boolean} isOwnDoing Whether the reader made the change, and so expects to see it. */
export async function refresh(isOwnDoing) {
  const number = ++asked;
  const response = await fetch(location.href).catch(() => null);
  if (!response || response.status === 401) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (number !== asked && !isOwnDoing) return;
  const [old, fresh] = [mainOf(document), mainOf(page)];
  document.getElementById("waiting")?.replaceChildren(page.getElementById("waiting")?.textContent ?? "");
  old.dataset.version = fresh.dataset.version;
  const isKept = old.dataset.live === "still" || (old.dataset.live === "warn" && !isOwnDoing);
  document.getElementById("outdated")?.toggleAttribute("hidden", !isKept || old.dataset.mark === fresh.dataset.mark);
  if (!isKept) redraw(old, fresh);
  if (number !== asked) await refresh(false);
}

/**
 * Replaces the content, and keeps what the reader typed, chose, opened and had in focus. Those are told by id.
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function redraw(old, fresh) {
  const focus = document.activeElement;
  for (const kept of old.querySelectorAll("input[id], textarea[id], details[id], .result[id]")) {
    const twin = fresh.querySelector(`#${CSS.escape(kept.id)}`);
    if (twin instanceof HTMLDetailsElement) twin.open = kept.hasAttribute("open");
    else twin?.replaceWith(kept);
  }
  old.replaceWith(fresh);
  const link = focus?.getAttribute("href");
  const twin = link ? fresh.querySelector(`a[href="${CSS.escape(link)}"]`) : focus;
  if (twin instanceof HTMLElement && twin.isConnected) twin.focus({ preventScroll: true });
}
