// Builds the page's elements.
//
// A name from the recording may hold anything, so it reaches the page only as textContent or as
// text on a canvas, and never as markup.
/* global page, formatDuration */
/* exported INK, FAINT_INK, GRID_COLOUR, byId, addElement, addButton, addKey, addShareBar,
   addCommand, onWidthChange, fitCanvas */

const INK = "#1b2430";
const FAINT_INK = "#5f6b7a";
const GRID_COLOUR = "#e9ecf0";

const byId = (id) => document.getElementById(id);

function addElement(parent, tag, {text, className} = {}) {
  const element = parent.appendChild(document.createElement(tag));
  if (text !== undefined) element.textContent = text;
  if (className) element.className = className;
  return element;
}

function addButton(parent, text, onClick, className = "link") {
  const button = addElement(parent, "button", {text, className});
  button.addEventListener("click", onClick);
  return button;
}

// Adds one entry of a legend.
function addKey(parent, {name, colour}) {
  const key = addElement(parent, "span", {className: "key"});
  addElement(key, "i").style.background = colour;
  key.append(name);
}

// Adds a bar that is divided between the shares, each of which is [category, ns].
function addShareBar(parent, shares) {
  const bar = addElement(parent, "span", {className: "shares"});
  const total = shares.reduce((sum, [, ns]) => sum + ns, 0);
  for (const [category, ns] of shares) {
    const {name, colour} = page.timeline.categories[category];
    const part = addElement(bar, "span");
    part.style.width = `${100 * ns / total}%`;
    part.style.background = colour;
    part.title = `${name}: ${formatDuration(ns)}`;
  }
  return bar;
}

// Where the browser withholds its clipboard, the command is left selected for Ctrl+C.
function addCommand(parent, command) {
  const line = addElement(parent, "div", {className: "command"});
  const code = addElement(line, "code", {text: command});
  const button = addButton(line, "Copy", () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(command)
      .then(() => { button.textContent = "Copied"; })
      .catch(() => { button.textContent = "Press Ctrl+C"; });
  }, "");
}

// Calls draw(width) now, and whenever the element's width has changed. Drawing changes heights, so
// it waits for the next frame, or else the observer would report a loop.
function onWidthChange(element, draw) {
  let width = element.clientWidth;
  draw(width);
  const redraw = () => {
    if (element.clientWidth !== width) draw(width = element.clientWidth);
  };
  new ResizeObserver(() => requestAnimationFrame(redraw)).observe(element);
}

// Clears the canvas, and returns a context that counts in CSS pixels.
function fitCanvas(canvas, width, height) {
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}
