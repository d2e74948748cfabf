"""The page in headless Chromium, worked by keyboard alone. `chromium` must be on the path.

python tests/clients/page.py target/debug/emend
"""

import shutil
from typing import Any

from playwright.sync_api import expect, sync_playwright

from harness import serving

KEY = "s3cret"
# Chromium's own services get no further than a failed name.
FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def check(page: Any, text: str) -> None:
    expect(page.get_by_label("Your text")).to_be_focused()
    page.keyboard.insert_text(text)
    page.keyboard.press("Control+Enter")


def tab_to(page: Any, target: Any, key: str = "Tab") -> None:
    for _ in range(20):
        if target.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press(key)
    raise AssertionError(f"{key} never reaches {target}")


def button(page: Any, change: str, name: str) -> Any:
    return page.get_by_role("group", name=change).get_by_role("button", name=name)


def edits_are_accepted_rejected_and_undone(page: Any) -> None:
    text = "🎈 He see a dog.\n\nThe cat wants egg. We need the the book today."
    check(page, text)
    expect(page.get_by_role("status")).to_have_text("3 suggestions.")
    expect(page.locator("mark.open")).to_have_text(["see", "", "the"])
    expect(page.locator("mark").first).to_have_css("text-decoration-style", "wavy")

    expect(button(page, "Change “see” to “sees”", "Accept")).to_be_focused()
    page.keyboard.press("Enter")
    expect(button(page, "Add “an”", "Accept")).to_be_focused()
    page.keyboard.press("Space")
    tab_to(page, button(page, "Remove “the”", "Reject"))
    page.keyboard.press("Enter")
    box, fixed = page.get_by_label("Your text"), text.replace("egg", "an egg")
    expect(box).to_have_value(fixed.replace("see", "sees"))
    expect(page.get_by_role("status")).to_have_text("No suggestions left.")

    tab_to(page, button(page, "Change “see”", "Undo"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(box).to_have_value(fixed)
    tab_to(page, page.get_by_role("button", name="Accept all"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(box).to_have_value(fixed.replace("see", "sees"))

    tab_to(page, box, "Shift+Tab")
    page.keyboard.type("!")
    expect(page.locator("mark")).to_have_count(0)


def show_last_tree(page: Any) -> None:
    expect(page.get_by_role("status")).to_contain_text("suggestion")
    tab_to(page, page.get_by_label("Sentence"))
    for key in ["End", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("img")).to_be_visible()
    assert page.get_by_role("img").evaluate("image => image.decode().then(() => image.width)") > 99


def a_sentences_tree_is_shown(page: Any) -> None:
    check(page, "He see a dog. Das ist nicht mein Hund und ich auch nicht. They want two cat.")
    expect(page.get_by_role("status")).to_contain_text("1 part not checked: not English")
    show_last_tree(page)
    tab_to(page, page.get_by_text("As a table"))
    page.keyboard.press("Enter")
    expect(page.locator("td:first-child")).to_have_text(["They", "want", "two", "cat", "."])
    expect(page.get_by_role("table")).to_be_visible()


def a_script_is_only_text(page: Any) -> None:
    text = (
        "<script>alert(1)</script> He see a dog.\n\nHe sees a dog `<img src=x onerror=alert(2)>`."
    )
    check(page, text)
    expect(page.locator("#review")).to_have_text(text)
    show_last_tree(page)
    expect(page.get_by_role("img", name="<img src=x onerror=alert(2)>")).to_be_visible()
    picture = page.request.post(f"{page.url}v1/parse", data={"text": text, "format": "svg"}).text()
    drawn = page.evaluate(
        "svg => new DOMParser().parseFromString(svg, 'image/svg+xml').documentElement.textContent",
        picture,
    )
    assert "<" in drawn and "onerror" in drawn and "<script" not in picture, picture
    expect(page.locator("main script, main img:not(#tree img), td *")).to_have_count(0)


def the_key_is_asked_for(page: Any) -> None:
    check(page, "He see a dog.")
    expect(page.get_by_role("status")).to_contain_text("the API key is missing")
    expect(page.get_by_label("API key")).to_be_focused()
    page.keyboard.type(KEY + "\n")
    expect(page.get_by_role("status")).to_have_text("1 suggestion.")


def run(browser: Any, address: str, test: Any) -> None:
    page, faults, urls = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("console", lambda line: faults.extend([] if "401" in line.text else [line.text]))
    page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
    page.goto(f"http://{address}/")
    test(page)
    assert not faults, faults
    assert all(url.startswith(f"http://{address}/") for url in urls), urls
    page.close()
    print(f"{test.__name__} ... ok")


def main() -> None:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the path"
    expect.set_options(timeout=30_000)
    with serving() as address, serving(KEY) as locked, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        run(browser, address, edits_are_accepted_rejected_and_undone)
        run(browser, address, a_sentences_tree_is_shown)
        run(browser, address, a_script_is_only_text)
        run(browser, locked, the_key_is_asked_for)
        browser.close()


if __name__ == "__main__":
    main()
