for (const gallery of document.querySelectorAll(".gallery")) {
  const form = gallery.querySelector("form");
  const pairs = [...gallery.querySelectorAll(".pair")];
  const update = () => {
    const { words, method, confidence, shown } = form.elements;
    const wanted = words.value.toLowerCase().split(/\s+/);
    for (const pair of pairs) {
      pair.hidden = !(
        wanted.every((word) => pair.dataset.text.toLowerCase().includes(word)) &&
        ["", pair.dataset.method].includes(method.value) &&
        Number(pair.dataset.confidence) >= Number(confidence.value)
      );
    }
    shown.value = `${pairs.filter((pair) => !pair.hidden).length} of ${pairs.length} shown`;
  };
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
}
