// Added to a page by `tests/views/browser.rs`, which fails on anything in the console.

function inspect() {
  for (const chart of document.querySelectorAll("svg")) {
    if (/NaN|undefined|Infinity/.test(chart.outerHTML)) console.error(chart.outerHTML);
    const labels = [...chart.querySelectorAll("text")];
    labels.forEach((label, place) => {
      const a = label.getBoundingClientRect();
      for (const other of labels.slice(0, place)) {
        const b = other.getBoundingClientRect();
        if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom) {
          console.error(`${label.textContent} covers ${other.textContent}`);
        }
      }
    });
  }
}

inspect();
for (const slider of document.querySelectorAll("input")) {
  for (const value of ["0", "1", slider.value]) {
    slider.value = value;
    slider.dispatchEvent(new Event("input"));
    inspect();
  }
}
for (const select of document.querySelectorAll("select")) {
  for (const choice of [...Array(select.length).keys(), select.selectedIndex]) {
    select.selectedIndex = choice;
    select.dispatchEvent(new Event("input"));
    inspect();
  }
}
