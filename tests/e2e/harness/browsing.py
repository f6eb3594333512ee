"""A session's browser, as an agent with the page tree sees it."""

import itertools
import json
from urllib.parse import urlencode

import websocket

from . import until

REPORT = ("<script>const report = value =>"
          " fetch('/report', {method: 'POST', body: JSON.stringify(value)})</script>")


def key(keys):
    return {"type": "key", "keys": keys}


def text(typed):
    return {"type": "type", "text": typed}


def click(x, y, **options):
    return {"type": "click", "x": x, "y": y, **options}


def navigate(url):
    return {"type": "navigate", "url": url}


def centre(node):
    box = node["box"]
    return box["x"] + box["width"] // 2, box["y"] + box["height"] // 2


class Browser:
    """`site` serves the pages. `other` is a second site, for frames from elsewhere."""

    def __init__(self, session, site, other=None):
        self.session, self.site, self.other = session, site, other
        self.numbers = itertools.count(1)

    def path_of(self, html):
        path = f"/page{next(self.numbers)}"
        self.site.pages[path] = f"<!doctype html>{REPORT}{html}"
        return path

    def serve(self, html):
        return self.site.url + self.path_of(html)

    def show(self, html):
        url = self.serve(html)
        self.site.requests.clear()
        self.session.act(navigate(url), settle=True)
        return url

    def page(self, **query):
        return self.session.request("GET", f"/page?{urlencode(query)}").ok().json

    def find(self, name):
        tree = self.page()["tree"]
        found = [node for node in tree if node["name"] == name]
        assert found, tree
        return found[0]

    def press(self, name, **options):
        return self.session.act({"type": "click", "ref": self.find(name)["ref"]}, **options)

    def failure(self, action):
        reply = self.session.request("POST", "/actions", {"actions": [action]}).ok().json
        assert not reply["results"][0]["ok"], reply
        return reply["results"][0]["error"]

    def evaluate(self, script):
        """Needs the grant `cdp`."""
        return self.session.act({"type": "evaluate", "text": script})["results"][0]["value"]

    def reported(self, count=1):
        until(lambda: len(self.site.reports()) >= count)
        return self.site.reports()


class DevTools:
    """A client of /cdp."""

    def __init__(self, session):
        self.socket = websocket.create_connection(
            session.daemon.url.replace("http", "ws") + session.path + "/cdp", timeout=60,
            header=[f"Authorization: Bearer {session.tokens['agent']}"], suppress_origin=True)
        self.ids = itertools.count(1)

    def send(self, method, session=None, **params):
        number = next(self.ids)
        address = {"sessionId": session} if session else {}
        self.socket.send(json.dumps({"id": number, "method": method, "params": params, **address}))
        return number

    def call(self, *args, **params):
        number = self.send(*args, **params)
        while (message := json.loads(self.socket.recv())).get("id") != number:
            pass
        return message

    def targets(self):
        return self.call("Target.getTargets")["result"]["targetInfos"]

    def attach(self, url):
        target = next(each["targetId"] for each in self.targets() if each["url"] == url)
        attached = self.call("Target.attachToTarget", targetId=target, flatten=True)
        return attached["result"]["sessionId"]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.socket.close()
