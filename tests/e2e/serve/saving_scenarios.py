"""Tries Back, reload, a double click, a second tab and a network cut on every page that saves.

Usage: saving_scenarios.py URL. `browser.rs` checks the rows that the scenarios leave in the logs.
"""

import re
import sys

from chromium import launch_browser, open_profile, press_and_navigate
from playwright.sync_api import Locator, Page, Route, expect

PICKS_PATH = "/dialogue/1?snapshot=1&seed=1&stop=true"


def click_and_navigate(page: Page, target: Locator) -> None:
    with page.expect_event("load"):
        target.click()


def click_button(page: Page, name: str) -> None:
    click_and_navigate(page, page.get_by_role("button", name=name))


def double_click_across_pages(page: Page, target: Locator) -> None:
    """Double-clicks `target` so that the second click lands on the page that the first loads."""
    click_and_navigate(page, target)
    page.evaluate("Promise.all(document.getAnimations().map(animation => animation.finished))")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


def open_second_tab(page: Page) -> Page:
    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    return second_tab


def visit_other_page_and_go_back(page: Page) -> None:
    click_and_navigate(page, page.get_by_role("link", name="Browse"))
    page.go_back()


def expect_pressed(page: Page, captions: list[str]) -> None:
    expect(page.locator("[aria-busy]")).to_have_count(0)
    expect(page.locator("[aria-pressed=true]")).to_have_text(captions)


def expect_warning_on_leaving(page: Page) -> None:
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet")
    with page.expect_event("dialog") as dialog_info:
        page.close(run_before_unload=True)
    assert dialog_info.value.type == "beforeunload"
    dialog_info.value.dismiss()


def drop_response(route: Route) -> None:
    """Lets the request reach guru, and cuts the network before the response."""
    route.fetch()
    route.abort()


def sign_in(page: Page, name: str) -> None:
    page.get_by_label("A name to label under").fill(name)
    click_button(page, "Start")


def switch_labeller(page: Page, name: str) -> None:
    page.goto("/label")
    click_button(page, "Sign out")
    sign_in(page, name)


def label_cards(page: Page) -> None:
    page.goto("/label/1")
    sign_in(page, "ann@example.org")
    expect(page.locator("#name-rule")).to_contain_text("cannot be used. A name is up to 32")
    sign_in(page, "लक्ष्मी")
    expect(page.locator("#labeller")).to_have_text("लक्ष्मी")

    cards = page.locator(".card")
    cards.first.get_by_role("button", name="Not sure").dblclick()
    cards.nth(1).scroll_into_view_if_needed()
    page.keyboard.type("ny")
    captions = ["Not sure", "Not similar", "Similar"]
    expect_pressed(page, captions)

    visit_other_page_and_go_back(page)
    expect_pressed(page, captions)
    expect(cards.nth(3)).to_be_focused()
    page.reload()
    page.keyboard.press("u")
    captions.pop()
    expect_pressed(page, captions)

    page.locator("#after-cards").scroll_into_view_if_needed()
    page.keyboard.press("y")
    expect(page.locator(".card:focus")).to_be_in_viewport()
    expect_pressed(page, captions)

    page.reload()
    second_tab = open_second_tab(page)
    second_tab.keyboard.press("n")
    captions.append("Not similar")
    expect_pressed(page, captions)
    expect(cards.nth(3)).to_be_focused()
    second_tab.close()

    page.context.set_offline(True)
    cards.nth(3).scroll_into_view_if_needed()
    page.keyboard.type("ys")
    expect_warning_on_leaving(page)
    page.context.set_offline(False)
    expect_pressed(page, [*captions, "Similar", "Not sure"])
    expect(page.locator("#notice")).to_be_empty()


def label_as_two_people(page: Page) -> None:
    page.goto("/label/1")
    sign_in(page, "İpek")
    page.keyboard.press("y")
    expect_pressed(page, ["Similar"])
    switch_labeller(page, "O'Brien")
    page.evaluate("history.go(-3)")
    page.wait_for_url("**/label/1")
    expect(page.locator("#labeller")).to_have_text("o'brien")
    expect_pressed(page, [])
    page.keyboard.press("n")
    expect_pressed(page, ["Not similar"])

    # A label that waits for the network is not credited to the next person to sign in.
    page.route("**/label", lambda route: route.abort())
    page.reload()
    page.keyboard.press("y")
    expect(page.get_by_role("alert")).to_contain_text("Not saved yet")
    switch_labeller(page.context.new_page(), "bo")
    expect(page.locator("#labeller")).to_have_text("bo")
    page.unroute("**/label")
    expect(page.get_by_role("alert")).to_contain_text("from o'brien, but bo is signed in")


def complete_study(page: Page) -> None:
    page.goto("/study/7/1?snapshot=1&done=0")
    page.get_by_role("checkbox", name="agree to take part").check()
    click_button(page, "Begin")
    picker_url = page.url
    page.go_back()
    expect(page.locator(".lede")).to_contain_text("You have agreed to take part")
    page.goto(f"{picker_url}/1")
    position = page.locator(".goal")
    checkbox = page.get_by_role("checkbox")

    checkbox.check()
    double_click_across_pages(page, page.get_by_role("button", name="4 Quite"))
    expect(position).to_have_text(re.compile("^2 of"))
    expect_pressed(page, [])

    for revisit in [page.go_back, page.reload]:
        revisit()
        expect_pressed(page, ["4 Quite"])
        expect(checkbox).to_be_checked()
    press_and_navigate(page, "4")
    page.go_back()
    press_and_navigate(page, "5")

    second_tab = open_second_tab(page)
    press_and_navigate(second_tab, "2")
    expect_pressed(page, ["2 Slightly"])
    second_tab.close()
    press_and_navigate(page, "n")

    page.context.set_offline(True)
    page.get_by_role("button", name="3 Moderately").click()
    expect_warning_on_leaving(page)
    with page.expect_event("load"):
        page.context.set_offline(False)
    expect(position).to_have_text(re.compile("^4 of"))

    for url in [picker_url, f"{picker_url}/2"]:
        page.goto(url)
        expect(page.locator(".lede")).to_contain_text("have rated 3 of")
    click_and_navigate(page, page.get_by_role("link", name="Continue"))
    expect(position).to_have_text(re.compile("^4 of"))

    trial_url = page.url
    page.goto("/study")
    click_button(page, "Start as a new participant")
    page.goto(trial_url)
    expect(checkbox).to_have_accessible_name(re.compile("agree to take part"))


def answer_questions(page: Page) -> None:
    page.goto("/")
    page.get_by_role("searchbox").fill("jurassic park 1993")
    press_and_navigate(page, "Enter")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("jurassic park 1993")
    expect(page.locator("#choices h2")).to_have_text("Matching films")

    page.goto("/dialogue/1")
    while page.locator(".options").count():
        press_and_navigate(page, "a")
    answers = page.locator(".turns a")
    answer_count = answers.count()
    double_click_across_pages(page, page.get_by_role("button", name="No N"))
    press_and_navigate(page, "b")
    expect(answers).to_have_count(answer_count)
    expect_pressed(page, ["No N"])

    page.goto("/dialogue/80")
    while not page.locator(".options").count():
        press_and_navigate(page, "a")
    option = page.locator(".options label").nth(1)
    option_text = option.locator("span").inner_text()
    option.check()
    page.reload()
    click_button(page, "Recommend now")
    expect(answers.last).to_have_text(option_text)
    page.go_back()
    expect(option).to_be_checked()
    page.go_forward()
    press_and_navigate(page, "b")
    expect(option).to_be_checked()


def rate_picks(page: Page) -> None:
    page.goto(PICKS_PATH)
    cards = page.locator(".card")
    cards.first.get_by_role("button", name="5 Extremely").dblclick()
    cards.nth(1).get_by_role("checkbox").check()
    expect(cards.nth(1).get_by_role("status")).to_have_text("Saved")
    for revisit in [page.reload, lambda: visit_other_page_and_go_back(page)]:
        revisit()
        expect_pressed(page, ["5 Extremely"])
        expect(cards.nth(1).get_by_role("checkbox")).to_be_checked()
        expect(page.locator(".status")).to_have_text(["Saved"] * 2 + [""] * 4)

    second_tab = open_second_tab(page)
    second_tab.keyboard.press("2")
    expect_pressed(page, ["5 Extremely", "2 Slightly"])
    second_tab.close()

    page.context.set_offline(True)
    cards.nth(2).get_by_role("button", name="3 Moderately").click()
    expect_warning_on_leaving(page)
    page.route("**/dialogue/*", drop_response, times=1)
    page.context.set_offline(False)
    expect_pressed(page, ["5 Extremely", "2 Slightly", "3 Moderately"])

    page.context.clear_cookies()
    page.reload()
    expect_pressed(page, [])


def refine_picks(page: Page) -> None:
    page.goto(PICKS_PATH)
    titles = page.locator(".card h2")
    first_titles = titles.all_inner_texts()
    double_click_across_pages(page, page.get_by_role("link", name="Not this one").nth(1))
    next_titles = titles.all_inner_texts()
    assert next_titles.pop(1) not in first_titles
    assert next_titles == first_titles[:1] + first_titles[2:]
    click_and_navigate(page, page.get_by_role("link", name="Restore"))
    expect(titles).to_have_text(first_titles)

    click_and_navigate(page, page.get_by_role("link", name="Add another film"))
    page.get_by_role("searchbox").fill("alien 1979")
    press_and_navigate(page, "Enter")
    page.get_by_label("In the mood for").fill("space")
    press_and_navigate(page, "Enter")
    expect(page.locator(".liked .subject")).to_have_text(["Jurassic Park 1993", "Alien 1979"])
    if page.locator("#question").count():
        click_button(page, "Recommend now")
    expect(page.locator(".reason").first).to_contain_text('"space"')


def fit_phone_with_large_text(page: Page) -> None:
    page.set_viewport_size({"width": 360, "height": 740})
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": 28}})
    for path in ["/", "/find?wish=space", "/dialogue/80?with=2", PICKS_PATH, "/label", "/study"]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, f"{path} overflows"


def main() -> None:
    scenarios = [
        label_cards,
        label_as_two_people,
        complete_study,
        answer_questions,
        rate_picks,
        refine_picks,
        fit_phone_with_large_text,
    ]
    with launch_browser() as browser:
        for scenario in scenarios:
            with open_profile(browser, sys.argv[1]) as context:
                scenario(context.new_page())


if __name__ == "__main__":
    main()
