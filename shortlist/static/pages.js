// What every page does: menus, copying, uploads, and saying so when the server does not answer.

document.addEventListener("click", async ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.contains(target) || target.closest("a")) menu.open = false;
  }
  const copier = target.closest("[data-copies]");
  if (copier) {
    const source = document.getElementById(copier.dataset.copies);
    getSelection().selectAllChildren(source);
    // Browsers offer no clipboard over plain HTTP; the text is then left selected.
    if (navigator.clipboard) {
      await navigator.clipboard.writeText(source.textContent);
      copier.textContent = "Copied";
    }
  }
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key === "Escape" && menu) {
    menu.open = false;
    menu.querySelector("summary").focus();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.type !== "file" || !target.files.length) return;
  const { maxBytes, tooLarge } = target.dataset;
  target.setCustomValidity(target.files[0].size > Number(maxBytes) ? tooLarge : "");
  target.form.requestSubmit();
});

document.addEventListener("htmx:xhr:progress", ({ target, detail }) => {
  const bar = target.querySelector("progress[data-upload]");
  if (bar) Object.assign(bar, { hidden: false, max: detail.total || 1, value: detail.loaded });
});

for (const name of ["htmx:sendError", "htmx:responseError", "htmx:beforeSwap"]) {
  document.addEventListener(name, ({ detail }) => {
    document.getElementById("offline").hidden = name === "htmx:beforeSwap" && !detail.isError;
  });
}

document.addEventListener("DOMContentLoaded", () => {
  const side = document.querySelector(".side");
  const current = side?.querySelector("[aria-current]");
  if (current) side.scrollLeft = current.offsetLeft - (side.clientWidth - current.clientWidth) / 2;
});
