// Elements and numbers. Strings become text nodes and never markup, so nothing in the data can run.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The page's policy forbids style attributes, but not the style object.
    else if (name === "style") for (const [key, each] of Object.entries(value)) element.style.setProperty(key, each);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child !== false && child != null) element.append(child);
  return element;
}

function maker(namespace) {
  return (selector, ...children) => {
    const [tag, ...classes] = selector.split(".");
    const attributes = children[0]?.constructor === Object ? children.shift() : {};
    const element = document.createElementNS(namespace, tag);
    if (classes.length) element.classList.add(...classes);
    return filled(element, attributes, children);
  };
}

// html("a.chip", {href}, "text", child, ...)
const html = maker("http://www.w3.org/1999/xhtml");
const svg = maker("http://www.w3.org/2000/svg");

const whole = (value) => Math.round(value).toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
const figure = (value) => (Math.abs(value) >= 1000 ? whole(value) : String(+value.toPrecision(3)));
const range = (length) => Array.from({ length }, (_, index) => index);
const descending = (items, key) => [...items].sort((one, other) => key(other) - key(one));
const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);
const rowsOf = (flat, width) => range(flat.length / width).map((row) => flat.slice(row * width, (row + 1) * width));
const address = (...parts) => `#${parts.map((part) => encodeURIComponent(String(part).toWellFormed())).join("/")}`;
const isIndex = (text, list) => /^\d+$/.test(text) && +text < list.length;
