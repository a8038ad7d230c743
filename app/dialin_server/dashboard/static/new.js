// The new study page: upload a file, show its columns as they were understood, and start.
import { attempt, call, element } from "./api.js";

const byId = (id) => document.getElementById(id);
const [input, drop, form] = ["file", "drop", "start"].map(byId);
let dataset;

function reading() {
  return Object.fromEntries([...new FormData(byId("reading"))].filter(([, value]) => value));
}

function row({ name, role, note }) {
  const use = element("input", { type: "checkbox", checked: role !== "left out", disabled: role === "left out", value: name });
  use.setAttribute("aria-label", `Use ${name}`);
  return element("tr", {}, ...[use, name, role, note].map((cell) => element("td", {}, cell)));
}

async function upload() {
  const [file] = input.files;
  if (!file) return;
  form.hidden = true;
  byId("chosen").textContent = `Reading ${file.name}…`;
  try {
    const query = new URLSearchParams(reading());
    dataset = await (await call("POST", `/v1/datasets?${query}`, new Blob([file]))).json();
    const columns = await (await call("GET", `/v1/datasets/${dataset.id}/columns?${query}`)).json();
    byId("columns").replaceChildren(...columns.map(row));
    form.elements.target.replaceChildren(...columns.map(({ name }) => new Option(name, name, false, true)));
    const stem = file.name.replace(/\.[^.]*$/, "").replace(/[^A-Za-z0-9]+/g, "-").replace(/^-|-$/g, "").slice(0, 60);
    form.elements.name.value = `${stem || "study"}-${Date.now().toString(36).slice(-5)}`;
    byId("chosen").textContent = `${file.name}: ${dataset.rows.toLocaleString("en")} rows, ${columns.length} columns`;
    form.hidden = false;
    form.elements.target.focus();
  } finally {
    if (form.hidden) byId("chosen").textContent = `${file.name} could not be read. Choose another file, or say how to read it.`;
  }
}

async function start() {
  const { target, problem, trials, name } = Object.fromEntries(new FormData(form));
  const unticked = [...form.querySelectorAll("input[type=checkbox]:not(:checked):enabled")].map((box) => box.value);
  const task = { dataset: dataset.id, target, problem: problem || null, reading: reading() };
  task.drop = unticked.filter((column) => column !== target);
  await call("POST", "/v1/studies", { name, task, max_trials: Number(trials) });
  location.href = `/studies/${name}`;
}

if (input) {
  for (const source of [input, byId("reading")]) source.addEventListener("change", () => attempt(input, upload));
  drop.addEventListener("dragover", (event) => { event.preventDefault(); drop.classList.add("over"); });
  drop.addEventListener("dragleave", () => drop.classList.remove("over"));
  drop.addEventListener("drop", (event) => {
    event.preventDefault();
    drop.classList.remove("over");
    input.files = event.dataTransfer.files;
    attempt(input, upload);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form.querySelector("button"), start);
  });
}
