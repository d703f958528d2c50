// Whether to believe the fit, and what this file leaves out.

const sentences = (lines) =>
  html(
    "ul.sentences",
    lines.map((line) => html("li", line)),
  );

function frameTable({ columns, rows }) {
  const cell = (value, index) =>
    columns[index] === "topic" ? topicLink(value) : value === true ? "yes" : value === false ? "no" : value;
  return table(
    columns,
    rows.map((row) => row.map(cell)),
  );
}

function diagnosticsView() {
  const { ok, verdict, problems, findings, history, plan, sites, quality, checks } = data.diagnostics;
  return html(
    "div.stack",
    html("h2", "Diagnostics"),
    html(
      "div.columns",
      card(
        ["Convergence ", html(ok ? "span.flag.good" : "span.flag", `${ok ? "✓" : "!"} ${verdict}`)],
        sentences([...problems, ...findings]),
        history && [historyChart(history), note(`${history.name}, per token`)],
      ),
      html(
        "div.stack",
        card("How it was fitted", sentences(plan.about), frameTable(plan.table)),
        card("What this file leaves out", data.omissions.length ? sentences(data.omissions) : note("Nothing was cut.")),
      ),
    ),
    sites && card("Mixing: the worst element of each site", frameTable(sites)),
    card("Predictive checks", sentences(checks.about), checks.table && frameTable(checks.table)),
    card(
      "Topic quality",
      frameTable(quality),
      note(
        "npmi and umass: how often the top words share a document. Exclusivity and diversity: how far they are this topic's alone. Higher is better.",
      ),
    ),
  );
}
