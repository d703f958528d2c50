// Authors and groups: all of a column's values against all topics, and one value in detail.

const HEAT_ROWS = 50; // the largest groups set the scale, as a group of one is always extreme
const memberLink = (column, member) =>
  html("a", { href: address("groups", column, member) }, html("bdi", data.groups[column].names[member]));

function heatTable(column, members) {
  const { shares, sizes } = data.groups[column],
    most = largest(shares.slice(0, HEAT_ROWS).map(largest)),
    body = html("tbody");
  const cell = (share, topic) =>
    html(
      share > 0.4 * most ? "td.deep" : "td",
      {
        style: { "--heat": percent(Math.min(1, (share / most) ** 0.6)) },
        title: `${topic}: ${data.topics[topic].name}`,
      },
      share >= 0.005 && (100 * share).toFixed(0),
    );
  const row = (member) =>
    html(
      "tr",
      html("th", { scope: "row" }, memberLink(column, member)),
      html("td.size", whole(sizes[member])),
      shares[member].map(cell),
    );
  const heading = (topic) => html("th", { scope: "col" }, topicLink(topic));
  const head = html("thead", html("tr", html("td"), html("th.size", "documents"), allTopics().map(heading)));
  return paged(members, row, HEAT_ROWS, body, html("div.scroll", { tabindex: 0 }, html("table.heat", head, body)));
}

function memberDetail(column, member) {
  const { names, shares, sizes, documents } = data.groups[column];
  const leading = descending(allTopics(), (topic) => shares[member][topic]).slice(0, 12);
  return html(
    "div.stack",
    html(
      "div.heading",
      html("h2", html("bdi", names[member])),
      html(
        "span.note",
        counted(sizes[member], "document"),
        " · ",
        html("a", { href: address("groups", column) }, "all of ", html("bdi", data.groups[column].column)),
      ),
    ),
    html(
      "div.split",
      card(
        "Topics",
        shareBars(
          leading.map((topic) => [topic, shares[member][topic]]),
          (topic) => topicLink(topic),
        ),
      ),
      card("Documents", documentList(documents[member])),
    ),
  );
}

function groupsView(wantedColumn, wantedMember) {
  const column = isIndex(wantedColumn, data.groups) ? +wantedColumn : 0;
  const { names } = data.groups[column],
    members = range(names.length),
    body = html("div");
  if (isIndex(wantedMember, names)) return memberDetail(column, +wantedMember);
  const show = (part) =>
    fill(
      body,
      heatTable(
        column,
        members.filter((member) => folded(names[member]).includes(folded(part))),
      ),
    );
  const filter = html("input", { type: "search", oninput: () => show(filter.value) });
  const columns = choice(
    "Column",
    data.groups.map((each) => each.column),
    column,
    (index) => (location.hash = address("groups", index)),
  );
  return html(
    "div.stack",
    html("h2", "Authors and groups"),
    card(
      null,
      html("div.toolbar", columns, html("label.control", "Find", filter)),
      note("Each row shows what one author or group writes about, in percent."),
      show(""),
    ),
  );
}
