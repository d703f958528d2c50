import pytest
from browsing import CHROMIUM, chromium
from planted import full_corpus, plant
from reports import AUTHORS, MARKUP, bare_fit, fitted, marked_up_fit

import topiczoo as tz

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a fit's report. The test fails on any message in the console, dialog, or request but for the file."""
    page, path, faults = browser.new_page(), tmp_path / "report.html", []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(str(fault)))
    page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))

    def open_report(fit, checks=False, **options):
        fit.report(path, checks=checks, **options)
        page.goto(path.as_uri())
        page.wait_for_selector(".detail")
        return page

    yield open_report
    page.close()
    assert not faults


def click(page, link):
    """Follows a link, and waits until its view is drawn."""
    link = page.locator(link).first
    if link.get_attribute("href") != page.evaluate("location.hash"):
        page.evaluate("void (window.drawn = new Promise((done) => addEventListener('hashchange', () => done())))")
        link.click()
        page.evaluate("window.drawn")


def search(page, query):
    page.get_by_label("Search", exact=True).fill(query)
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_have_text(f"Search: {query}")


def require_sound(page):
    assert page.locator("img, script").count() == 2  # the page's own two scripts
    assert not [word for word in ("NaN", "undefined", "Infinity", "[object") if word in page.inner_html("main")]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def tour(page):
    """Every tab, every choice in it, and a link of each kind from it. Returns the tabs' names."""
    tabs = page.locator("nav a").evaluate_all("links => links.map((link) => link.hash)")
    for tab in tabs:
        for kind in ("#topics/", "#documents/", "#groups/", "#search/"):
            click(page, f"nav a[href='{tab}']")
            if page.locator(link := f"main a[href^='{kind}']").count():
                click(page, link)
                require_sound(page)
        click(page, f"nav a[href='{tab}']")
        for select in page.locator("main select").all():
            for index in reversed(range(select.locator("option").count())):
                select.select_option(index=index)
                require_sound(page)
        if page.locator("button.more:visible").count():
            before = page.locator("main li, main tr").count()
            page.locator("button.more:visible").first.click()
            assert page.locator("main li, main tr").count() > before
        require_sound(page)
    search(page, "w1")
    require_sound(page)
    return [tab[1:] for tab in tabs]


@pytest.mark.parametrize(("width", "texts"), [(1280, True), (340, True), (800, False)])
def test_every_view_works_at_any_width(opened, width, texts):
    page = opened(marked_up_fit(), title=MARKUP, texts=texts)
    page.set_viewport_size({"width": width, "height": 700})
    assert tour(page) == ["topics", "documents", "groups", "trends", "diagnostics"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("num_topics", [1, 200])
def test_any_number_of_topics_is_readable_on_the_map(opened, num_topics):
    page = opened(fitted(full_corpus(), num_topics))
    circles = page.locator(".map circle").evaluate_all(
        "all => all.map((c) => [c.cx, c.cy, c.r].map((v) => v.baseVal.value))"
    )
    assert len(circles) == num_topics
    for index, (x, y, r) in enumerate(circles):
        assert all((x - u) ** 2 + (y - v) ** 2 > (0.9 * (r + s)) ** 2 for u, v, s in circles[:index])
    assert len(tour(page)) == 5


@pytest.mark.filterwarnings("ignore")
def test_a_sampled_fit_of_bare_counts_shows_its_problems_and_checks(opened):
    page = opened(fitted(plant(120, 30).corpus(), method=tz.MCMC(chains=2, warmup=10, draws=10)), checks=None)
    assert tour(page) == ["topics", "documents", "diagnostics"]
    click(page, "nav a[href='#diagnostics']")
    assert all(part in page.inner_text("main") for part in ["Do not rely", "r_hat", "burstiness", "Gibbs"])


def test_users_text_stays_text(opened):
    page = opened(fit := marked_up_fit(), title=MARKUP)
    assert page.title() == page.inner_text("h1") == page.inner_text(".topic-list [data-topic='1'] .name") == MARKUP
    search(page, MARKUP)
    assert page.inner_text("td") == page.inner_text("mark") == MARKUP
    click(page, ".document a")
    doc = int(page.url.rpartition("/")[2])
    tagged = fit.tag(fit.corpus.ids[doc]).dropna(subset="topic")
    assert page.inner_text("h2") == f"secret {doc} {MARKUP}"
    assert page.text_content(".text") == fit.corpus.texts[doc]
    shown = page.locator(".tag").evaluate_all("tags => tags.map((tag) => [tag.textContent, +tag.dataset.topic])")
    assert shown == tagged[["text", "topic"]].to_numpy().tolist()
    assert all(part in page.inner_text("dl") for part in [AUTHORS, fit.corpus.ids[doc]])
    page.get_by_label("Highlight").select_option(index=1)
    assert page.locator(".tag:not(.muted)").count() == (tagged["topic"] == fit.doc_topic[doc].to_numpy().argmax()).sum()


def test_search_finds_the_documents_with_every_word_in_any_script(opened):
    page = opened(fit := marked_up_fit())
    for query in ["経済", "W15 שלום", "rivate", "(?"]:
        search(page, query)
        found = sum(set(query.lower().split()) <= set(text.split()) for text in fit.corpus.texts)
        assert page.locator("h3").last.inner_text() == f"{found} documents"


def test_the_map_and_the_keyboard_lead_to_the_fits_own_topics(opened):
    page, words = opened(fit := bare_fit()), ".detail .bars .label"
    click(page, ".map [data-topic='2']")
    assert page.locator(words).all_inner_texts() == list(fit.top_words(20, "relevance").loc[2])
    page.locator(".topic-list [data-topic='2']").focus()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h2 .number")).to_have_text("3")
    for key in ("Tab", "Home"):
        page.keyboard.press(key)
    assert page.locator(words).all_inner_texts() == list(fit.top_words(20, "relevance", 0).loc[3])
    page.go_back()
    expect(page.locator("h2 .number")).to_have_text("2")


def test_a_mistyped_address_shows_the_first_topic(opened):
    page = opened(bare_fit())
    for address in ["topics/99", "topics/length", "constructor", "trends", "%"]:
        click(page, ".map [data-topic='2']")
        page.evaluate("(address) => (location.hash = address)", address)
        expect(page.locator("h2 .number")).to_have_text("0")


def test_the_policy_refuses_a_script_that_is_not_the_pages_own(browser, tmp_path):
    bare_fit().report(path := tmp_path / "report.html", checks=False)
    path.write_bytes(path.read_bytes().replace(b"</body>", b"<script>document.title = 'ran'</script></body>"))
    page = browser.new_page()
    page.goto(path.as_uri())
    page.wait_for_selector(".detail")
    assert page.title() == "Topic model"
    assert page.get_attribute("meta[http-equiv]", "content").startswith("default-src 'none';")
