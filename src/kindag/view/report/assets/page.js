// What every part of a page needs. Users' text reaches the page only through text nodes and plotText.

const DATA = JSON.parse(document.getElementById("data").textContent);
const STYLE = DATA.style;
const FONT = { family: "Helvetica Neue, Arial, sans-serif", size: STYLE.FONT_SIZE, color: STYLE.INK };
const HOVER = { bgcolor: "white", bordercolor: STYLE.OUTLINE, font: { ...FONT, size: 12 }, align: "left" };

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const indices = (length) => Array.from({ length }, (_, index) => index);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function linkButton(text, onclick) {
  return element("button", { type: "button", className: "link", onclick }, text);
}

// Plotly reads a subset of HTML in its text, and mathematics between dollar signs.
function plotText(text) {
  return text.replace(/[&<>$]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function formatNumber(value, digits = 3) {
  const size = Math.abs(value);
  let text = value.toPrecision(digits);
  if (size >= 1e7 || (size > 0 && size < 1e-4)) text = value.toExponential(digits - 1);
  else if (Number.isInteger(value) || size >= 10 ** digits) text = Math.round(value).toLocaleString("en");
  return text.replaceAll("-", "−");
}

function plotConfig(filename, buttons = []) {
  return {
    displaylogo: false,
    modeBarButtons: [[...buttons, "toImage"]],
    toImageButtonOptions: { format: "svg", filename },
    showTips: false,
  };
}

// Several events in one frame cause one call.
function oncePerFrame(action) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      action();
    });
  };
}

function onWidthChange(container, action) {
  let width = container.clientWidth;
  const later = oncePerFrame(action);
  new ResizeObserver(() => {
    if (container.clientWidth !== width) later();
    width = container.clientWidth;
  }).observe(container);
}

for (const heading of document.querySelectorAll("section > h2")) {
  document.querySelector("nav").append(element("a", { href: `#${heading.parentElement.id}` }, heading.textContent));
}
