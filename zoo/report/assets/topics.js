// The map and the list of topics, beside one topic in detail.

let relevanceStep, topicsFrame;

function topicWords(topic) {
  const { rankings, counts } = data.topics[topic],
    last = rankings.length - 1;
  const list = html("div"),
    weight = html("output");
  const row = (word) => ({
    label: html("a", { href: address("search", data.words.spellings[word]) }, html("bdi", data.words.spellings[word])),
    value: counts[word],
    whole: data.words.counts[word],
    text: whole(counts[word]),
  });
  function show(step) {
    relevanceStep = step;
    weight.value = (step / last).toFixed(1);
    // A word that is common elsewhere would shrink all the other bars, so its pale bar may run off the end.
    fill(list, bars(rankings[step].map(row), 1.5 * largest(rankings[step].map((word) => counts[word]))));
  }
  show(relevanceStep ?? Math.round(0.6 * last));
  const slider = html("input", {
    type: "range",
    min: 0,
    max: last,
    value: relevanceStep,
    "aria-label": "Relevance: from distinctive to frequent",
    oninput: () => show(+slider.value),
  });
  return card(
    "Words",
    html("div.slider", "Distinctive", slider, "Frequent", html("span.amount", "λ ", weight)),
    list,
    note("Solid: uses in this topic. Faint: in all topics."),
  );
}

function topicDetail(topic) {
  const { share, related, documents, warning } = data.topics[topic];
  const leaders = (grouping, column) =>
    card(
      ["Who writes on it, by ", html("bdi", grouping.column)],
      shareBars(
        descending(
          grouping.leaders[topic].map((member) => [member, grouping.shares[member][topic]]),
          (pair) => pair[1],
        ),
        (member) => memberLink(column, member),
      ),
    );
  const beside = [
    data.trends && card(["Share by ", html("bdi", data.trends.column)], trendChart(topic, 380, 150)),
    data.groups.slice(0, 2).map(leaders),
    related.length > 0 &&
      card(
        "Shares documents with",
        html(
          "ul.plain.related",
          related.map(([other, r]) => html("li", topicLink(other, `r = ${r.toFixed(2)}`))),
        ),
      ),
  ]
    .flat()
    .filter(Boolean);
  return [
    html(
      "div.heading",
      html("h2", topicLabel(topic)),
      html("span.note", `${percent(share)} of all tokens`),
      warning && html("span.flag", warning),
    ),
    html("div.columns", topicWords(topic), beside.length > 0 && html("div.stack", beside)),
    card(
      "Documents",
      paged(documents, (doc) => documentItem(doc), 5),
    ),
  ];
}

function buildTopicsFrame() {
  const item = (topic) => {
    const link = topicLink(topic, percent(data.topics[topic].share));
    link.dataset.topic = topic;
    return html("li", link);
  };
  const list = (topics) => html("ul.plain.topic-list", topics.map(item));
  const map = card("Topic map", topicMap(), note("Near topics use similar words. Area shows size."));
  const orders = {
    number: () => list(allTopics()),
    size: () => list(descending(allTopics(), (topic) => data.topics[topic].share)),
  };
  const side = html("div.stack.side", { onchange: markTopic }, map, card(null, switchable("Topics by", orders)));
  return html("div.split", side, html("div.stack.detail"));
}

function markTopic() {
  for (const link of topicsFrame.querySelectorAll("[data-topic]"))
    link.setAttribute("aria-current", link.dataset.topic === topicsFrame.dataset.shown);
}

// The frame outlives a change of topic, so that the list keeps its focus and its place.
function topicsView(wanted) {
  const topic = isIndex(wanted, data.topics) ? +wanted : 0;
  topicsFrame ??= buildTopicsFrame();
  topicsFrame.dataset.shown = topic;
  fill(topicsFrame.lastChild, topicDetail(topic));
  markTopic();
  return topicsFrame;
}
