// Every topic over time.

function trendsView() {
  const { column, slopes, directions, upper, about } = data.trends,
    grid = html("div.grid");
  const orders = {
    "rising first": descending(allTopics(), (topic) => slopes[topic]),
    "falling first": descending(allTopics(), (topic) => -slopes[topic]),
    "by number": allTopics(),
  };
  const settings = { order: 0, shared: 0 },
    marks = { rising: "▲ rising", falling: "▼ falling" };
  function show(changed) {
    Object.assign(settings, changed);
    const top = settings.shared ? largest(upper.map(largest)) : undefined;
    const panel = (topic) => card(null, topicLink(topic, marks[directions[topic]]), trendChart(topic, 280, 120, top));
    return fill(grid, Object.values(orders)[settings.order].map(panel));
  }
  return html(
    "div.stack",
    html("div.heading", html("h2", "Topics by ", html("bdi", column)), html("span.note", about)),
    html(
      "div.toolbar",
      choice("Order", Object.keys(orders), 0, (order) => show({ order })),
      choice("Scale", ["each its own", "the same for all"], 0, (shared) => show({ shared })),
    ),
    show({}),
  );
}
