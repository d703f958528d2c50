// The topic map, and lines over time.

const MAP_SIDE = 420;

// The circles start where the topics lie, and are pushed apart until every number can be read.
function mapCircles() {
  const scale = Math.min(48 / Math.sqrt(largest(data.topics.map((topic) => topic.share))), 0.27 * MAP_SIDE);
  const spread = (axis) => {
    const values = data.topics.map((topic) => topic.place[axis]),
      low = Math.min(...values),
      high = Math.max(...values);
    return values.map((value) => MAP_SIDE * (high > low ? 0.1 + (0.8 * (value - low)) / (high - low) : 0.5));
  };
  const [xs, ys] = [spread(0), spread(1)],
    least = Math.min(11, 150 / Math.sqrt(xs.length));
  const circles = data.topics.map(({ share }, topic) => ({
    x: xs[topic] + Math.cos(topic) / 10, // topics at one place need a direction to part in
    y: ys[topic] + Math.sin(topic) / 10,
    r: Math.max(least, scale * Math.sqrt(share)),
  }));
  for (let round = 0; round < 200; round++) {
    circles.forEach((one, index) => {
      for (let before = 0; before < index; before++) {
        const other = circles[before],
          dx = one.x - other.x,
          dy = one.y - other.y;
        const push = ((one.r + other.r + 2) / (Math.sqrt(dx * dx + dy * dy) || 1) - 1) / 2;
        if (push <= 0) continue;
        [one.x, one.y, other.x, other.y] = [
          one.x + dx * push,
          one.y + dy * push,
          other.x - dx * push,
          other.y - dy * push,
        ];
      }
      for (const axis of ["x", "y"]) one[axis] = Math.max(one.r + 2, Math.min(MAP_SIDE - one.r - 2, one[axis]));
    });
  }
  return circles;
}

// The list beside the map has the same links, so the keyboard skips these.
function topicMap() {
  const circle = ({ x, y, r }, topic) =>
    svg(
      "a",
      { href: address("topics", topic), tabindex: -1, "data-topic": topic },
      svg("title", `${topic}: ${data.topics[topic].name} (${percent(data.topics[topic].share)})`),
      svg("circle", { cx: x, cy: y, r }),
      svg("text", { x, y, "font-size": Math.min(15, r * (topic < 100 ? 0.95 : 0.8)) }, String(topic)),
    );
  return svg("svg.map", { viewBox: `0 0 ${MAP_SIDE} ${MAP_SIDE}`, "aria-hidden": "true" }, mapCircles().map(circle));
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value || 1));
  return unit * [1, 1.5, 2, 3, 4, 5, 6, 8, 10].find((step) => step * unit >= value);
}

function trendChart(topic, width, height, top = largest(data.trends.upper[topic])) {
  const { times, labels, column } = data.trends,
    last = times.length - 1,
    ceiling = Math.min(roundUp(top), 1);
  const [left, right, above, below] = [38, width - 6, 8, height - 20];
  const x = (step) => left + ((right - left) * (times[step] - times[0])) / (times[last] - times[0] || 1);
  const y = (share) => below - ((below - above) * Math.max(0, Math.min(share, ceiling))) / ceiling;
  const points = (series) => data.trends[series][topic].map((share, step) => `${x(step)},${y(share)}`);
  const mean = data.trends.share[topic],
    peak = mean.indexOf(largest(mean)),
    middle = Math.round(last / 2);
  const ticks = [
    [0, "start"],
    [last, "end"],
  ];
  if (Math.abs(x(middle) - (left + right) / 2) < width / 10 && labels[0].length < width / 35)
    ticks.push([middle, "middle"]);
  const described = `Share of topic ${topic} by ${column}, highest at ${labels[peak]}`;
  return svg(
    "svg.trend",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": described },
    [0, ceiling / 2, ceiling].map((share) => [
      svg("line", { x1: left, x2: right, y1: y(share), y2: y(share) }),
      svg("text", { x: left - 5, y: y(share) + 4, "text-anchor": "end" }, `${figure(100 * share)}%`),
    ]),
    svg("polygon", { points: [...points("upper"), ...points("lower").reverse()].join(" ") }),
    svg("polyline", { points: points("share").join(" ") }),
    ticks.map(([step, anchor]) => svg("text", { x: x(step), y: height - 4, "text-anchor": anchor }, labels[step])),
    mean.map((share, step) =>
      svg("circle", { cx: x(step), cy: y(share), r: 5 }, svg("title", `${labels[step]}: ${percent(share)}`)),
    ),
  );
}

function historyChart({ steps, values, name }) {
  const [width, height, left] = [480, 170, 52],
    low = Math.min(...values),
    high = Math.max(...values);
  const y = (value) => 150 - (140 * (value - low)) / (high - low || 1);
  const points = values.map(
    (value, index) => `${left + ((width - left - 6) * steps[index]) / (steps.at(-1) || 1)},${y(value)}`,
  );
  return svg(
    "svg.trend",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${name} at each step` },
    [low, high].map((value) => [
      svg("line", { x1: left, x2: width - 6, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 5, y: y(value) + 4, "text-anchor": "end" }, value.toFixed(3)),
    ]),
    svg("polyline", { points: points.join(" ") }),
    svg("text", { x: left, y: height - 4 }, "step 0"),
    svg("text", { x: width - 6, y: height - 4, "text-anchor": "end" }, whole(steps.at(-1))),
  );
}
