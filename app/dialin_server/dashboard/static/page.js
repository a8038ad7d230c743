// What every page does: its buttons, and keeping the parts marked `data-live` up to date.
import { attempt, call, element, notify } from "./api.js";

const REFRESH_MS = 2000;
const PREVIEW_ROWS = 10;
const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));
let offline = false;

// Replaces a part of the page, and keeps what the user was doing in it.
function swap(fresh) {
  const part = document.getElementById(fresh.id);
  if (served.get(fresh.id) === fresh.outerHTML || part.contains(getSelection().anchorNode) && !getSelection().isCollapsed) return;
  served.set(fresh.id, fresh.outerHTML);
  const key = (control) => control.id || control.getAttribute("href") || control.getAttribute("aria-label") || control.textContent;
  const controls = (root) => [...root.querySelectorAll("a, button, input, [tabindex]")];
  const before = new Map(controls(part).map((control) => [key(control), control]));
  const focused = document.activeElement;
  const scrolled = part.querySelector(".scroll")?.scrollLeft ?? 0;
  part.replaceWith(fresh);
  fresh.querySelector(".scroll")?.scrollTo(scrolled, 0);
  for (const control of controls(fresh)) {
    const old = before.get(key(control));
    if (old?.type === "checkbox") control.checked = old.checked;
    if (old?.type === "number") control.value = old.value;
    if (old === focused) control.focus({ preventScroll: true });
  }
}

let insightText;
async function loadInsight() {
  const holder = document.querySelector("#figures[data-source]");
  if (!holder) return;
  const text = await (await call("GET", holder.dataset.source)).text();
  if (text === insightText) return;
  insightText = text;
  const { advice, figures } = JSON.parse(text);
  document.getElementById("advice").replaceChildren(...advice.map((item) => element("li", { className: item.kind }, item.text)));
  holder.figures = figures;
  holder.dispatchEvent(new Event("figures"));
}

async function refresh() {
  const fresh = new DOMParser().parseFromString(await (await call("GET", location.href)).text(), "text/html");
  fresh.querySelectorAll("[data-live]").forEach(swap);
}

// A slow answer means a large study or a busy server, so the page then asks less often.
async function keepFresh(first) {
  const started = performance.now();
  try {
    if (first || !document.hidden) {
      const revision = () => document.getElementById("answer")?.dataset.revision;
      const before = revision();
      if (!first) await refresh();
      if (first || before !== revision() || document.querySelector("h1 .running")) await loadInsight();
    }
    if (offline) notify(null);
    offline = false;
  } catch (error) {
    offline = true;
    notify(`${error.message} This page is no longer up to date.`);
  }
  setTimeout(keepFresh, Math.min(30000, Math.max(REFRESH_MS, first ? 0 : 10 * (performance.now() - started))));
}

async function change(method, path, body) {
  await call(method, path, body);
  await refresh();
  await loadInsight();
}

async function predict(input) {
  const place = document.getElementById("predictions");
  const [file] = input.files;
  place.replaceChildren();
  const csv = await (await call("POST", input.dataset.predict, new Blob([file]))).blob();
  const lines = (await csv.slice(0, 20000).text()).trimEnd().split("\n").slice(0, PREVIEW_ROWS + 1);
  const link = element("a", { href: URL.createObjectURL(csv), download: "predictions.csv" }, "Download all of them as CSV");
  place.append(element("pre", {}, lines.join("\n")), element("p", { className: "foot" }, `The first predictions for ${file.name}. `, link));
  input.value = "";
}

document.addEventListener("click", ({ target }) => {
  const { call: request, body, then, confirm: question } = target.dataset ?? {};
  if (!request || (question && !confirm(question))) return;
  attempt(target, async () => {
    const [method, path] = request.split(" ");
    if (!then) return change(method, path, body && JSON.parse(body));
    await call(method, path);
    location.href = then;
  });
});

document.addEventListener("change", ({ target }) => {
  if (target.dataset.predict && target.files.length) attempt(target, () => predict(target));
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id === "sign-in") {
    event.preventDefault();
    attempt(form.querySelector("button"), async () => {
      const headers = { Authorization: `Bearer ${form.querySelector("input").value.trim()}` };
      await call("GET", `/login?code=${(await (await call("POST", "/v1/sign-in", undefined, headers)).json()).code}`);
      location.href = location.pathname === "/login" ? "/" : location.pathname + location.search;
    });
  } else if (form.dataset.extend) {
    event.preventDefault();
    const body = { max_trials: Number(form.dataset.budget) + Number(form.more.value), state: "running" };
    if ("untimed" in form.dataset) body.max_seconds = null;
    attempt(form.querySelector("button"), () => change("PATCH", form.dataset.extend, body));
  }
});

if (served.size) keepFresh(true);
