"""Stand in for the page's side of a live view, over a real kernel's sockets."""

import html
import re
import time
from queue import Empty

from driving import Ran


def words(markup):
    """What a reader would see of some HTML."""
    text = re.sub(r"<style>.*?</style>|<[^>]*>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(text).split())


def view_in(markup):
    return re.search(r'data-view="(\w+)"', markup)[1]


class Page:
    """It must run the kernel's first cell that shows a view, since the widget opens only then."""

    def __init__(self, driver):
        self.driver, self.comm, self.ran, self.drawings = driver, None, Ran(), []

    def start(self, code):
        """Run a cell until it shows a view, and return that view's id."""
        self.ran, self.request = Ran(), self.driver.start(code, cell_id="cell", stdin=True)
        self.until(lambda: self.comm and "data-view" in "".join(self.ran.bundles("text/html")))
        return view_in("".join(self.ran.bundles("text/html")))

    def act(self, view, action, value=""):
        message = {"view": view, "action": action, "value": value}
        content = {"comm_id": self.comm, "data": {"method": "custom", "content": message}}
        client = self.driver.client
        self.drawings.clear()
        client.shell_channel.send(client.session.msg("comm_msg", content))

    def read(self, expected):
        """Wait for a drawing, or an error, that holds the expected words, and return its text."""

        def found():
            texts = (words(sent.get("html") or sent.get("error", "")) for sent in self.drawings)
            return next((text for text in texts if expected in text), None)

        return self.until(found)

    def reply_action(self):
        """The action that answers the latest prompt drawn since `act` was last called, if any."""
        drawn = "".join(sent.get("html", "") for sent in self.drawings)
        return [None, *re.findall(r'data-action="(reply \w+)"', drawn)][-1]

    def finish(self):
        self.until(lambda: self.ran.reply)
        return self.ran

    def until(self, condition):
        give_up = time.monotonic() + 90
        while not (result := condition()):
            assert time.monotonic() < give_up, self.drawings[-1:]
            try:
                self._receive(self.driver.client.get_iopub_msg(timeout=0.02))
            except Empty:
                continue
        return result

    def _receive(self, message):
        kind, content = message["msg_type"], message["content"]
        if kind == "comm_open" and content["data"]["state"].get("view") == "":
            self.comm = content["comm_id"]
        if kind == "comm_msg" and content["data"]["method"] == "custom":
            self.drawings.append(content["data"]["content"])
        elif content.get("execution_state") != "idle":
            self.ran.messages.append(message)
        elif message["parent_header"].get("msg_id") == self.request:
            self.ran.reply = self.driver.client.get_shell_msg(timeout=10)["content"]
