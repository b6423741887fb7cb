// Live updates, local times, the theme and keys. Every page works without them.
"use strict";

const REFRESH_MS = 2000;
const HIDDEN_REFRESH_MS = 20000;
const PATIENCE_MS = 10000;

const root = document.documentElement;
const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];

// Theme

function toggleTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.theme = root.dataset.theme;
}

// Times

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const absolute = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

function fromNow(date) {
  const seconds = (date - Date.now()) / 1000;
  const [unit, length] = Object.entries({ day: 86400, hour: 3600, minute: 60 }).find(([, n]) => Math.abs(seconds) >= n) ?? [];
  if (unit) return relative.format(Math.round(seconds / length), unit);
  return seconds > 5 ? "within a minute" : "just now";
}

function showTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    time.title = absolute.format(date);
    time.textContent = "relative" in time.dataset ? fromNow(date) : time.title;
  }
}

// Live updates. A page is patched and not replaced, which keeps typing, focus, selection and scrolling.

function patch(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-frozen") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// A node with an id pairs only with that id, and the rest pair in order. Kept nodes never move.
function patchChildren(old, fresh) {
  const key = (node) => `${node.nodeName}#${node.getAttribute?.("id") ?? ""}`;
  const wanted = [...fresh.childNodes];
  const places = Map.groupBy(wanted.keys(), (index) => key(wanted[index]));
  const kept = [...old.childNodes];
  // Elements pair first, so that the white space between them cannot displace one.
  const partners = new Map();
  let last = -1;
  for (const node of kept.filter((node) => node instanceof Element)) {
    const place = places.get(key(node))?.find((index) => index > last);
    if (place === undefined) node.remove();
    else partners.set((last = place), node);
  }
  let next = old.firstChild;
  for (const [place, node] of wanted.entries()) {
    const partner = partners.get(place) ?? (node instanceof Text && next instanceof Text ? next : null);
    if (!partner) {
      old.insertBefore(node, next);
      continue;
    }
    removeRange(next, partner);
    next = partner.nextSibling;
    patch(partner, node);
  }
  removeRange(next, null);
}

function removeRange(first, end) {
  for (let node = first; node !== end; ) {
    const following = node.nextSibling;
    node.remove();
    node = following;
  }
}

const live = { isPaused: false, isSubmitting: false };

function showLiveState(state) {
  find("#live").textContent = state;
  find("#live").dataset.state = state;
}

async function refresh() {
  const content = find("#content");
  const source = content.dataset.source;
  const response = await fetch(source || location.pathname, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) return response.status === 401 ? "Signed out" : "Offline";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (live.isPaused || live.isSubmitting) return "Live";
  showTimes(page);
  document.title = page.title;
  patch(find("#navigation"), page.querySelector("#navigation"));
  if (source) patch(content, page.querySelector("#content"));
  return "Live";
}

async function keepRefreshing() {
  for (let last = Date.now(), took = 0; ; ) {
    // A slow page or server is asked less often.
    await new Promise((resolve) => setTimeout(resolve, Math.max(REFRESH_MS, 2 * took)));
    const started = Date.now();
    if (live.isPaused || (document.hidden && started - last < HIDDEN_REFRESH_MS)) continue;
    const state = await refresh().catch(() => "Offline");
    if (!live.isPaused) showLiveState(state);
    last = Date.now();
    took = Math.min(last - started, PATIENCE_MS);
  }
}

// Keys

const isShown = (element) => element.checkVisibility();

function moveRow(step) {
  const rows = findAll("[data-row]");
  const opensInPlace = find(".case") && rows.some(isShown);
  const here = rows.findIndex((row) => (opensInPlace ? row.hasAttribute("aria-current") : row === document.activeElement));
  const row = rows[Math.max(here + step, 0)];
  if (opensInPlace) row?.click();
  else row?.focus();
}

function onKey(event) {
  const { key, target } = event;
  const hasModifier = event.ctrlKey || event.metaKey;
  const action = find(".action[open]");
  if (key === "Enter" && event.repeat && !target.matches("textarea")) {
    event.preventDefault();
  } else if (key === "Enter" && hasModifier) {
    target.form?.requestSubmit();
  } else if (key === "Escape" && action && !event.isComposing) {
    action.open = false;
    action.firstElementChild.focus();
  } else if (hasModifier || event.altKey || target.matches("input, textarea, select")) {
    return;
  } else if (key === "j" || key === "k") {
    moveRow(key === "j" ? 1 : -1);
  } else {
    // An approval cannot be undone, so its key only moves the focus.
    const bound = findAll("[data-key], [data-focus-key]").filter(isShown);
    const control = bound.find(({ dataset }) => (dataset.key ?? dataset.focusKey) === key);
    if (!control) return;
    event.preventDefault();
    control.focus();
    if (control.dataset.key) control.click();
  }
}

// Forms

function onClick(event) {
  // The second half of a double click would land on the next review's button.
  if (event.detail > 1 && event.target.closest(".actions button")) return event.preventDefault();
  const action = event.target.closest(".action > summary")?.parentElement;
  if (!action || action.open) return;
  event.preventDefault();
  action.open = true;
  action.querySelector("input:not([type=hidden]), textarea").focus();
}

function onSubmit(event) {
  if (live.isSubmitting) return event.preventDefault();
  live.isSubmitting = true;
  event.target.ariaBusy = "true";
  // The person may stop the request, or come back to this page.
  setTimeout(() => {
    live.isSubmitting = false;
    event.target.ariaBusy = null;
  }, PATIENCE_MS);
}

// As far down as keeps the user's last words in sight.
function showLatestTurns(pane) {
  const last = [...pane.querySelectorAll(".user")].at(-1);
  pane.scrollTop = last ? last.offsetTop - pane.clientHeight / 4 : pane.scrollHeight;
}

function start() {
  if (!find("#content")) return;
  showTimes(document);
  findAll(".scroll").forEach(showLatestTurns);
  find(".queue [data-row][aria-current]")?.closest("li").scrollIntoView({ block: "nearest" });
  find("#theme").addEventListener("click", toggleTheme);
  find("#live").addEventListener("click", () => {
    live.isPaused = !live.isPaused;
    showLiveState(live.isPaused ? "Paused" : "Live");
  });
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", onClick);
  document.addEventListener("submit", onSubmit);
  addEventListener("pageshow", () => (live.isSubmitting = false));
  keepRefreshing();
}

root.classList.add("has-script");
document.addEventListener("DOMContentLoaded", start);
if (localStorage.theme) root.dataset.theme = localStorage.theme;
