"""Drives the pages by keyboard. Usage: keyboard_scenarios.py URL first_visit|second_visit."""

import re
import sys

from chromium import launch_browser, open_profile, press_and_navigate
from playwright.sync_api import Locator, Page, expect


def focus_with_tab(page: Page, target: Locator) -> None:
    for _ in range(200):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return
    raise AssertionError(f"{target} is not focused after 200 Tab presses")


def follow_link(page: Page, link: str) -> None:
    focus_with_tab(page, page.get_by_role("link", name=link, exact=True))
    press_and_navigate(page, "Enter")


def choose_jurassic_park(page: Page) -> None:
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("jurassic park 1993")
    expect(page.locator("#choices h2")).to_have_text("Matching films")
    press_and_navigate(page, "Enter")


def sign_in(page: Page) -> None:
    follow_link(page, "Label")
    expect(page.get_by_label("A name to label under")).to_be_focused()
    page.keyboard.type("Zoë")
    press_and_navigate(page, "Enter")


def complete_dialogue(page: Page) -> None:
    expect(page.get_by_role("searchbox")).to_be_focused()
    for _ in range(6):
        page.keyboard.press("ArrowDown")
    press_and_navigate(page, "Enter")
    expect(page.locator(".choices .about")).to_have_count(5)
    page.keyboard.press("/")
    choose_jurassic_park(page)

    first_question = page.locator("#question").inner_text()
    press_and_navigate(page, "a")
    expect(page.locator(".turns")).to_contain_text(f"{first_question} No preference")
    second_question = page.locator("#question").inner_text()
    press_and_navigate(page, "r")
    press_and_navigate(page, "b")
    expect(page.locator("#question")).to_have_text(second_question)
    press_and_navigate(page, "b")
    expect(page.locator("#question")).to_have_text(first_question)
    while page.locator("#question").count():
        if page.locator(".options").count():
            answer = page.locator(".options span").first.inner_text()
            page.keyboard.press("1")
            press_and_navigate(page, "Enter")
        else:
            answer = "No"
            press_and_navigate(page, "n")
        expect(page.locator(".turns a").last).to_contain_text(answer)
    expect(page.locator(".card").first).to_be_focused()

    # Changing the first answer discards the later ones, which leaves at least six prospects.
    focus_with_tab(page, page.locator(".turns a").first)
    press_and_navigate(page, "Enter")
    press_and_navigate(page, "r")
    expect(page.locator(".card")).to_have_count(6)
    ending = page.locator(".card .spoiler .story").first
    expect(ending).to_be_hidden()
    focus_with_tab(page, page.locator(".card summary").first)
    page.keyboard.press("Enter")
    expect(ending).to_be_visible()
    page.keyboard.type("s52")
    expect(page.locator("[aria-pressed=true]")).to_have_text(["5 Extremely", "2 Slightly"])


def select_options(page: Page) -> None:
    page.goto("/dialogue/80")
    while not page.locator(".options").count():
        press_and_navigate(page, "a")
    answer_count = page.locator(".turns a").count()
    press_and_navigate(page, "Enter")
    expect(page.locator(".turns a")).to_have_text(["No preference"] * (answer_count + 1))
    press_and_navigate(page, "b")
    second_option = page.locator(".options span").nth(1).inner_text()
    page.keyboard.press("2")
    press_and_navigate(page, "Enter")
    expect(page.locator(".turns a").last).to_have_text(second_option)


def label_pairs(page: Page) -> None:
    sign_in(page)
    choose_jurassic_park(page)
    pressed_buttons = page.locator("[aria-pressed=true]")
    label_count = page.locator("[data-count=own]")
    page.keyboard.type("ynsy")
    expect(pressed_buttons).to_have_text(["Similar", "Not similar", "Not sure", "Similar"])
    page.keyboard.press("u")
    expect(label_count).to_have_text("3")
    page.keyboard.type("ky")
    expect(pressed_buttons).to_have_text(["Similar", "Not similar", "Similar"])
    page.keyboard.press("u")
    expect(pressed_buttons).to_have_text(["Similar", "Not similar", "Not sure"])

    page.reload()
    focus_with_tab(page, page.locator(".card").nth(2).get_by_role("button", name="Undo"))
    page.keyboard.press("Enter")
    expect(pressed_buttons).to_have_text(["Similar", "Not similar"])
    expect(label_count).to_have_text("2")

    page.route("**/label", lambda route: route.fulfill(status=202, body="invalid response"))
    # `page.route` applies to an open page asynchronously, so reload before relying on it.
    page.reload()
    page.keyboard.press("y")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    expect(pressed_buttons).to_have_count(2)
    page.once("dialog", lambda dialog: dialog.accept())


def complete_study_trials(page: Page) -> None:
    follow_link(page, "Study")
    focus_with_tab(page, page.get_by_role("checkbox"))
    page.keyboard.press("Space")
    press_and_navigate(page, "Enter")
    choose_jurassic_park(page)
    for rating in "43":
        press_and_navigate(page, rating)
    expect(page.locator(".goal")).to_have_text(re.compile(r"^3 of \d+"))


def check_retrained_model_and_narrow_layout(page: Page) -> None:
    sign_in(page)
    expect(page.locator("aside")).to_contain_text("The model in use learned from 2 labels")
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ["label/1", "items/1", "items/1/like/2", "dialogue/1?stop=true", "lake", ""]:
        page.goto(f"/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, f"/{path} overflows"


def main() -> None:
    url, scenario = sys.argv[1:]
    with launch_browser() as browser, open_profile(browser, url) as context:
        page = context.new_page()
        page.goto("/")
        scenarios = {
            "first_visit": [complete_dialogue, select_options, label_pairs, complete_study_trials],
            "second_visit": [check_retrained_model_and_narrow_layout],
        }
        for step in scenarios[scenario]:
            step(page)


if __name__ == "__main__":
    main()
