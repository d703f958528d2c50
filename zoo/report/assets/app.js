// Unpacks the data, and shows the view that the address names.

let data;

async function unpacked() {
  const binary = atob(document.getElementById("data").textContent),
    bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function route() {
  try {
    return location.hash.slice(1).split("/").map(decodeURIComponent);
  } catch {
    return []; // an address that was mistyped
  }
}

function start() {
  const views = {
    topics: topicsView,
    documents: documentsView,
    ...(data.groups.length && { groups: groupsView }),
    ...(data.trends && { trends: trendsView }),
    diagnostics: diagnosticsView,
    search: searchView,
  };
  const main = document.querySelector("main");
  const tab = (name) =>
    html("a", { href: address(name) }, name, name === "diagnostics" && !data.diagnostics.ok && " (!)");
  const tabs = Object.keys(views)
    .filter((name) => name !== "search")
    .map(tab);
  const box = html("input", {
    type: "search",
    placeholder: "Search words and documents",
    "aria-label": "Search",
    dir: "auto",
  });
  function submit(event) {
    event.preventDefault();
    location.hash = address("search", box.value);
  }
  fill(
    document.querySelector("header"),
    html("div.heading", html("h1", html("bdi", data.title)), html("span.note", data.about)),
    html("div.toolbar", html("nav", tabs), html("form", { role: "search", onsubmit: submit }, box)),
  );
  if (data.omissions.length)
    fill(
      document.querySelector("footer"),
      html("a", { href: address("diagnostics") }, "Left out of this file:"),
      " ",
      data.omissions.join(" "),
    );

  function show() {
    const [wanted, ...parts] = route(),
      name = Object.hasOwn(views, wanted) ? wanted : "topics";
    const focused = document.activeElement,
      view = views[name](...parts);
    if (view.parentNode !== main) fill(main, view);
    for (const each of tabs) each.setAttribute("aria-current", each.hash === address(name) && "page");
    if (name === "search") box.value = parts[0] ?? "";
    if (!focused.isConnected)
      ((focused.name && main.querySelector(`[name="${focused.name}"]`)) || main).focus({ preventScroll: true });
    // In a narrow window a topic's detail lies below the map.
    const detail = main.querySelector(".detail");
    if (parts.length && detail && detail.offsetTop > main.offsetTop + innerHeight / 4) detail.scrollIntoView();
    else scrollTo(0, 0);
  }
  addEventListener("hashchange", show);
  show();
}

unpacked().then((contents) => {
  data = contents;
  start();
});
