// What a reader would find wrong with the lettering of a page, as sentences.
() => {
  const SMALLEST = matchMedia("print").matches ? 5.5 : 8.5, SLACK = 0.5; // pixels
  const faults = [], width = document.documentElement.clientWidth;
  document.querySelectorAll("details").forEach((folded) => (folded.open = true));
  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");

  // A line's box is taller than its letters, by about a sixth above and below.
  const ink = (text) => {
    const { left, right, top, bottom } = text.getBoundingClientRect(), { a, b } = text.getScreenCTM();
    const [x, y] = Math.abs(b) > Math.abs(a) ? [(right - left) / 6, 0] : [0, (bottom - top) / 6];
    const size = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
    return { left: left + x, right: right - x, top: top + y, bottom: bottom - y, size, words: text.textContent };
  };
  const meet = (p, q) =>
    Math.min(p.right, q.right) - Math.max(p.left, q.left) > SLACK &&
    Math.min(p.bottom, q.bottom) - Math.max(p.top, q.top) > SLACK;

  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect(), name = svg.getAttribute("aria-label");
    const labels = [...svg.querySelectorAll("text")].filter((text) => text.textContent.trim()).map(ink);
    labels.forEach((p, at) => {
      const beyond = [frame.left - p.left, p.right - frame.right, frame.top - p.top, p.bottom - frame.bottom];
      if (Math.max(...beyond) > SLACK) faults.push(`${name}: "${p.words}" is clipped`);
      if (p.size < SMALLEST) faults.push(`${name}: "${p.words}" is too small`);
      for (const q of labels.slice(at + 1))
        if (meet(p, q)) faults.push(`${name}: "${p.words}" overlaps "${q.words}"`);
    });
  }
  for (const box of document.querySelectorAll("h1, h2, h3, h4, p, li, dt, dd, td, th, summary"))
    if (box.clientWidth && box.scrollWidth > box.clientWidth + 1)
      faults.push(`"${box.textContent.trim().slice(0, 60)}" spills out of its ${box.localName}`);
  return faults;
}
