// Draws the figures that the server built, each when it scrolls into view. Also runs inside the report file.
(() => {
  const holder = document.getElementById("figures");
  const shown = new Map(); // kind -> { card, plot, figure, drawn, visible }

  // Starting Plotly holds the page still for a moment, so it waits until the advice is on the screen.
  let started;
  const plotly = () => started ??= window.Plotly ?? new Promise((onload) => {
    const src = document.getElementById("plotly").href;
    document.head.append(Object.assign(document.createElement("script"), { src, onload }));
  });

  async function draw(entry) {
    if (!entry.visible) return;
    await plotly();
    if (entry.drawn) return;
    entry.drawn = true;
    const { color, fontFamily } = getComputedStyle(holder);
    const layout = { ...entry.figure.plot.layout, font: { color, family: fontFamily }, uirevision: "keep" };
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false; // so that a finger still scrolls
    const first = !entry.plot.on;
    Plotly.react(entry.plot, entry.figure.plot.data, layout, { responsive: true, displayModeBar: false });
    if (first && holder.dataset.trials) {
      entry.plot.on("plotly_click", ({ points: [point] }) => {
        if (Number.isInteger(point.customdata)) location.href = holder.dataset.trials + point.customdata;
      });
    }
  }

  const watcher = new IntersectionObserver((changes) => {
    for (const change of changes) {
      const entry = shown.get(change.target.dataset.kind);
      if (!entry) continue;
      entry.visible = change.isIntersecting;
      setTimeout(draw, 0, entry);
    }
  }, { rootMargin: "200px" });

  function newEntry(kind) {
    const card = document.createElement("figure");
    card.className = `card ${kind}`;
    card.dataset.kind = kind;
    card.innerHTML = '<figcaption><h2></h2><p></p></figcaption><div role="img"></div>';
    const entry = { card, plot: card.lastChild, visible: !holder.dataset.source }; // a report is drawn whole, to print
    if (holder.dataset.source) watcher.observe(card);
    return entry;
  }

  function show(figures) {
    const kinds = figures.map((figure) => figure.kind);
    for (const [kind, entry] of shown) {
      if (!kinds.includes(kind)) { entry.card.remove(); shown.delete(kind); }
    }
    figures.forEach((figure, place) => {
      if (!shown.has(figure.kind)) shown.set(figure.kind, newEntry(figure.kind));
      const entry = Object.assign(shown.get(figure.kind), { figure, drawn: false });
      entry.card.querySelector("h2").textContent = figure.title;
      entry.card.querySelector("p").textContent = figure.caption;
      entry.plot.setAttribute("aria-label", `${figure.title}. ${figure.caption}`);
      entry.plot.style.height = `${figure.plot.layout.height}px`;
      if (holder.children[place] !== entry.card) holder.insertBefore(entry.card, holder.children[place] ?? null);
      setTimeout(draw, 0, entry);
    });
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
    show([...holder.children].map((card) => shown.get(card.dataset.kind).figure));
  });
  holder.addEventListener("figures", () => show(holder.figures));
  const embedded = document.getElementById("figure-data");
  show(embedded ? JSON.parse(embedded.textContent) : holder.figures ?? []);
})();
