// The pieces that several views share.

const card = (title, ...children) => html("section.card", title && html("h3", title), children);
const note = (...text) => html("p.note", text);
const topicNumber = (topic) => html("span.number", String(topic));
const topicLabel = (topic) => [topicNumber(topic), html("bdi.name", data.topics[topic].name)];
const allTopics = () => range(data.topics.length);

function topicLink(topic, suffix) {
  const attributes = { href: address("topics", topic), title: data.topics[topic].name };
  return html("a.topic", attributes, topicLabel(topic), suffix && html("span.amount", suffix));
}

const topicShares = (flat) => rowsOf(flat, 2).map(([topic, thousandths]) => [topic, thousandths / 1000]);
const topicChips = (shares) =>
  html(
    "div.chips",
    shares.map(([topic, share]) => topicLink(topic, percent(share, 0))),
  );

// Each row has a label, a value, a text for it, and perhaps a larger `whole` that it is part of.
function bars(rows, most = largest(rows.map((row) => row.whole ?? row.value))) {
  const bar = (kind, value) => html(kind, { style: { width: percent(Math.min(value / most, 1) || 0) } });
  const line = ({ label, value, whole, text }) =>
    html(
      "li",
      html("span.label", label),
      html("span.track", whole != null && bar("i.whole", whole), bar("i", value)),
      html("span.amount", text),
    );
  return html("ul.bars", rows.map(line));
}

const shareBars = (pairs, label) =>
  bars(pairs.map(([key, share]) => ({ label: label(key), value: share, text: percent(share) })));

// Long lists grow on demand, which keeps every view quick.
function paged(items, draw, step = 20, list = html("ul.plain"), frame = list) {
  const more = html("button.more", { type: "button", onclick: () => extend()[0].querySelector("a")?.focus() });
  let shown = 0;
  function extend() {
    const added = items.slice(shown, (shown += step)).map(draw);
    list.append(...added);
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${whole(items.length - shown)} left)`;
    return added;
  }
  extend();
  return [frame, more];
}

function choice(label, options, selected, change) {
  const entries = options.map((option, index) => html("option", { selected: index === selected }, option));
  const select = html("select", { name: label, onchange: () => change(select.selectedIndex) }, entries);
  return html("label.control", label, select);
}

// A control that redraws the part of the page below it. `options` maps each label to the function that draws it.
function switchable(label, options) {
  const body = html("div"),
    show = (index) => fill(body, Object.values(options)[index]());
  return [html("div.toolbar", choice(label, Object.keys(options), 0, show)), show(0)];
}

function table(columns, rows) {
  const body = html("tbody"),
    numeric = (cell) => typeof cell === "number";
  const cell = (value) => (numeric(value) ? html("td.figure", figure(value)) : html("td", value));
  const heading = (name, index) => html(rows.some((row) => numeric(row[index])) ? "th.figure" : "th", name);
  const frame = html(
    "div.scroll",
    { tabindex: 0 },
    html("table", html("thead", html("tr", columns.map(heading))), body),
  );
  return paged(rows, (row) => html("tr", row.map(cell)), 25, body, frame);
}
