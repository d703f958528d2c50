// Words, topics and documents that match what was typed.

const escaped = (term) => term.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
const folded = (text) => text.normalize("NFKC").toLowerCase();
// Scripts with capitals also have spaces, so there a term must begin a word: "war" does not find "toward".
const termPattern = (term) => (/^\p{Cased}/u.test(term) ? "(?<!\\p{Cased})" : "") + escaped(term);
let searchable;

// A vocabulary may hold stems, so a term also matches the longest word that it begins with.
function matchingWords(term) {
  const spellings = searchable.words,
    all = range(spellings.length);
  const longer = all.filter((word) => spellings[word].startsWith(term));
  const stems = all.filter((word) => spellings[word].length > 2 && term.startsWith(spellings[word]));
  if (!longer.length) return descending(stems, (word) => spellings[word].length).slice(0, 1);
  return descending(longer, (word) => (spellings[word] === term ? Number.MAX_VALUE : data.words.counts[word])).slice(
    0,
    5,
  );
}

// Frequent and early matches count for more. A document needs every term.
function matchingDocuments(terms) {
  const patterns = terms.map((term) => new RegExp(termPattern(term), "gu"));
  const strength = (text, pattern) =>
    Math.log1p((text.match(pattern)?.length ?? 0) * (1 + 100 / (100 + text.search(pattern))));
  const score = (text) =>
    +terms.every((term) => text.includes(term)) && patterns.reduce((all, each) => all * strength(text, each), 1);
  const scores = searchable.documents.map(score);
  return descending(
    allDocuments().filter((doc) => scores[doc] > 0),
    (doc) => scores[doc],
  );
}

function searchView(query = "") {
  const typed = query.split(/\s+/).filter(Boolean),
    terms = typed.map(folded);
  if (!terms.length) return html("div.stack.narrow", html("h2", "Search"), note("Type words in the box at the top."));
  searchable ??= {
    words: data.words.spellings.map(folded),
    documents: allDocuments().map((doc) =>
      folded(
        [data.documents.titles[doc], ...documentFacts(doc).map(([, value]) => value), documentText(doc)].join("\n"),
      ),
    ),
  };
  const named = allTopics().filter((topic) => terms.every((term) => folded(data.topics[topic].name).includes(term)));
  const words = [...new Set(terms.flatMap(matchingWords))],
    docs = matchingDocuments(terms);
  const wordRow = (word) => [
    html("bdi", data.words.spellings[word]),
    Math.round(data.words.counts[word]),
    topicChips(topicShares(data.words.topics[word])),
  ];
  return html(
    "div.stack.narrow",
    html("h2", "Search: ", html("bdi", query)),
    named.length > 0 &&
      card(
        "Topics with that name",
        html(
          "div.chips",
          named.map((topic) => topicLink(topic)),
        ),
      ),
    card(
      "Words",
      words.length ? table(["word", "uses", "the topics that use it"], words.map(wordRow)) : note("No word matches."),
    ),
    card(
      counted(docs.length, "document"),
      documentList(docs, new RegExp(`(${typed.map(termPattern).join("|")})`, "iu")),
    ),
  );
}
