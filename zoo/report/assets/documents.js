// Lists of documents, and one document with its words tagged.

const SNIPPET = 220;
const allDocuments = () => range(data.documents.titles.length);
const mixture = (doc) => topicShares(data.documents.mixtures[doc]);
const bag = (doc) => rowsOf(data.documents.bags[doc], 3); // word, count, topic

function documentFacts(doc) {
  const known = data.documents.columns.filter(({ values }) => values[doc] !== "");
  return known.map(({ name, values }) => [name, values[doc]]);
}

function documentText(doc) {
  const { texts, bags } = data.documents;
  return texts
    ? texts[doc]
    : bags
      ? bag(doc)
          .map(([word]) => data.words.spellings[word])
          .join(", ")
      : "";
}

// The start of a text, or the part around the first match of `pattern`.
function snippet(text, pattern) {
  const found = pattern ? text.search(pattern) : -1,
    start = Math.max(0, found - SNIPPET / 4);
  const part = `${start ? "…" : ""}${text.slice(start, start + SNIPPET)}${text.length > start + SNIPPET ? "…" : ""}`;
  const pieces = pattern ? part.split(pattern) : [part];
  return html(
    "p.snippet",
    { dir: "auto" },
    pieces.map((piece, index) => (index % 2 ? html("mark", piece) : piece)),
  );
}

function documentItem(doc, pattern) {
  const text = documentText(doc),
    facts = documentFacts(doc).slice(0, 4);
  return html(
    "li.document",
    html(
      "div.heading",
      html("a.title", { href: address("documents", doc) }, html("bdi", data.documents.titles[doc])),
      html(
        "span.note",
        facts.map(([name, value], index) => [index > 0 && " · ", html("bdi", { title: name }, value)]),
      ),
    ),
    text !== "" && snippet(text, pattern),
    topicChips(mixture(doc).slice(0, 3)),
  );
}

const documentList = (docs, pattern) => paged(docs, (doc) => documentItem(doc, pattern));

// Offsets count code points, as Python does, so the text is split into those first.
function taggedText(doc, tag) {
  const characters = Array.from(data.documents.texts[doc]),
    pieces = [];
  let position = 0;
  const take = (length) => characters.slice(position, (position += length)).join("");
  for (const [gap, length, topic] of rowsOf(data.documents.tags[doc], 3))
    pieces.push(take(gap), tag(take(length), topic));
  return html("p.text", { dir: "auto" }, pieces, take(characters.length));
}

function taggedBag(doc, tag) {
  const entry = ([word, count, topic]) =>
    html("li", tag(data.words.spellings[word], topic), count > 1 && html("span.amount", ` ×${count}`));
  return html("ul.plain.bag", bag(doc).map(entry));
}

// There are more topics than safe colours, so colours go to this document's leading topics, and numbers to all.
function documentDetail(doc) {
  const { titles, texts, bags, cut, lengths } = data.documents;
  const mix = mixture(doc),
    colours = new Map(mix.map(([topic], rank) => [topic, data.palette[rank]]));
  const coloured = (topic) => ({
    "data-topic": topic,
    style: colours.get(topic) ? { "--colour": colours.get(topic) } : {},
  });
  const tag = (word, topic) =>
    html("span.tag", { ...coloured(topic), title: `${topic}: ${data.topics[topic].name}` }, word);
  const words = texts ? taggedText(doc, tag) : bags && taggedBag(doc, tag);
  const legend = mix.map(([topic, share]) =>
    html("li", coloured(topic), html("i.swatch"), topicLink(topic, percent(share, 0))),
  );
  function highlight(index) {
    for (const each of words.querySelectorAll(".tag"))
      each.classList.toggle("muted", index > 0 && +each.dataset.topic !== mix[index - 1][0]);
  }
  const facts = [...documentFacts(doc), ["tokens", whole(lengths[doc])]];
  return html(
    "div.stack",
    html("div.heading", html("h2", html("bdi", titles[doc]))),
    html(
      "div.split.reversed",
      words
        ? card(
            texts ? "Text" : "Words, the most telling first",
            html(
              "div.toolbar",
              choice("Highlight", ["all topics", ...mix.map(([topic]) => `topic ${topic}`)], 0, highlight),
            ),
            words,
            cut[doc] > 0 &&
              note(`Cut short: ${counted(cut[doc], texts ? "more character" : "more word")} not in this file.`),
            note("The small number is the word's likeliest topic in this document."),
          )
        : card("Text", note("This report was written without the documents' words.")),
      html(
        "div.stack",
        card("Topics", html("ul.plain.legend", legend)),
        card(
          "About",
          html(
            "dl",
            facts.map(([name, value]) => [html("dt", html("bdi", name)), html("dd", html("bdi", value))]),
          ),
        ),
      ),
    ),
  );
}

function documentsView(wanted) {
  if (isIndex(wanted, data.documents.titles)) return documentDetail(+wanted);
  const orders = {
    "in the corpus's order": () => documentList(allDocuments()),
    "the most unusual first": () => documentList(data.documents.unusual),
    "the longest first": () => documentList(descending(allDocuments(), (doc) => data.documents.lengths[doc])),
  };
  return html(
    "div.stack.narrow",
    html("h2", counted(allDocuments().length, "document")),
    card(null, switchable("Show", orders)),
  );
}
