"""Works the HTML report as a person would: by the pointer and the keys, and by what it shows."""
from browser import load
from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

ROW_HEIGHT = 19


class Page:
    def __init__(self, browser, path, fragment="", size=(1300, 1500)):
        self.driver = browser.driver
        browser.resize(*size)
        self.pointer_to(0, 0).perform()
        load(self.driver, path.as_uri() + fragment)

    def find(self, selector):
        """Firefox cannot click a table's row: find one of its cells."""
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.find(selector).get_property("textContent")

    def rows(self, selector):
        return self.driver.execute_script(
            """return [...document.querySelectorAll(arguments[0])].map((row) =>
                   [...row.querySelectorAll(":scope > .number, .function, :scope > span")]
                       .map((cell) => cell.textContent))""", selector)

    def functions(self):
        """The table, as name -> its other cells."""
        return {row[-1]: row[:-1] for row in self.rows("#functions tbody tr")}

    def count(self):
        """The samples in the box that the status line speaks of."""
        return int(self.text("#status").rsplit("%, ", 1)[1].split()[0].replace(",", ""))

    def keys(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def choose(self, selector, value):
        Select(self.find(selector)).select_by_value(str(value))

    def pointer_to(self, x, y):
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(int(x), int(y))
        return actions

    def pointer(self, selector, share, y):
        """Moves it to a share of an element's width. Returns the actions, to be performed."""
        box = self.box(selector)
        return self.pointer_to(box["x"] + share * box["width"], box["y"] + y)

    def point(self, share, row):
        """The name of the flame graph's box there, or None."""
        self.pointer("#flame-scroll", share, (row + 0.5) * ROW_HEIGHT).perform()
        return None if self.find("#tooltip").get_property("hidden") else self.text("#tooltip b")

    def click(self, share, row):
        actions = self.pointer("#flame-scroll", share, (row + 0.5) * ROW_HEIGHT)
        actions.pointer_action.click()
        actions.perform()

    def tap(self, selector, share, y, kind="mouse"):
        """Clicks, or with the kind "touch" taps, at a share of an element's width."""
        box = self.box(selector)
        actions = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        actions.pointer_action.move_to_location(int(box["x"] + share * box["width"]),
                                                int(box["y"] + y)).pointer_down().pointer_up()
        actions.perform()

    def box(self, selector):
        return self.driver.execute_script("return arguments[0].getBoundingClientRect().toJSON()",
                                          self.find(selector))

    def tab(self, name):
        """Opens a summary table, and returns its rows."""
        self.driver.find_element(By.XPATH, f"//*[@id='tabs']/button[.='{name}']").click()
        return self.rows("#sheet tbody tr")

    def fragment(self):
        return "#" + self.driver.current_url.partition("#")[2]

    def drag(self, start, end, selector="#strip"):
        box = self.find(selector).rect
        actions = self.pointer(selector, start, 30)
        actions.pointer_action.pointer_down().move_to_location(
            int(box["x"] + end * box["width"]), int(box["y"] + 30)).pointer_up()
        actions.perform()

    def colour(self, share, row):
        """Red, green, blue and opacity, near the top of a box and so clear of its text."""
        return self.driver.execute_script(
            """const canvas = document.getElementById("flame");
               return [...canvas.getContext("2d").getImageData(arguments[0] * canvas.width,
                                                               arguments[1], 1, 1).data]""",
            share, row * ROW_HEIGHT + 2)
