// Cues for tables that are wider than the screen, and figures that a tap enlarges.
addEventListener("load", () => {
  for (const box of document.querySelectorAll(".text_html, .pst-scrollable-table-container")) {
    const cue = Object.assign(document.createElement("p"), {
      className: "scroll-cue",
      textContent: "scroll for more columns →",
    });
    box.before(cue);
    const update = () => {
      const hidden = box.scrollWidth - box.clientWidth;
      cue.hidden = hidden <= 1;
      box.classList.toggle("scrolls", hidden - box.scrollLeft > 1);
    };
    box.addEventListener("scroll", update);
    new ResizeObserver(update).observe(box);
    update();
  }

  const dialog = Object.assign(document.createElement("dialog"), { className: "figure" });
  document.body.append(dialog);
  dialog.addEventListener("click", () => dialog.close());
  for (const image of document.querySelectorAll(".cell_output img")) {
    image.addEventListener("click", () => {
      dialog.replaceChildren(image.cloneNode());
      dialog.showModal();
    });
  }
});
