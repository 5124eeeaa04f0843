"""Real browsers on local files, each driven over its own remote protocol.

Their background requests are switched off, and their proxy is a port on which nothing listens.
"""

import base64
import itertools
import json
import os
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from websockets.sync.client import connect

from tests.scale.servers import eventually


class Browser:
    def __init__(self, channel):
        self._channel, self._numbers, self._extra = channel, itertools.count(1), {}

    def call(self, method, **params):
        number = next(self._numbers)
        self._channel.send(json.dumps({"id": number, "method": method, "params": params} | self._extra))
        while (answer := json.loads(self._channel.recv(120))).get("id") != number:
            pass
        assert "error" not in answer, answer
        assert "exceptionDetails" not in answer["result"], answer
        return answer["result"]


class Chromium(Browser):
    def __init__(self, channel):
        super().__init__(channel)
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._extra = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}

    def open(self, path, width=1280, scheme="light", height=900):
        self.view(width, scheme, height)
        self.call("Page.navigate", url="about:blank")
        self.call("Page.navigate", url=path.as_uri())

        def loaded():
            assert self.value("location.protocol + document.readyState") == "file:complete"

        eventually(loaded)

    def view(self, width, scheme, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def value(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)["result"].get(
            "value"
        )

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


class Firefox(Browser):
    def __init__(self, channel):
        super().__init__(channel)
        self.call("session.new", capabilities={})
        self._context = self.call("browsingContext.create", type="tab")["context"]

    def open(self, path, width=1280):
        self.call("browsingContext.setViewport", context=self._context, viewport={"width": width, "height": 900})
        self.call("browsingContext.navigate", context=self._context, url=path.as_uri(), wait="complete")

    def value(self, script):
        expression = f"Promise.resolve({script}).then(JSON.stringify)"
        answer = self.call(
            "script.evaluate", expression=expression, target={"context": self._context}, awaitPromise=True
        )
        return json.loads(answer["result"]["value"])


@contextmanager
def chromium():
    def start(profile, proxy):
        off = ["gpu", "quic", "background-networking", "sync", "component-update", "domain-reliability", "breakpad"]
        flags = ["headless", "no-first-run", "hide-scrollbars", "remote-debugging-port=0", f"user-data-dir={profile}"]
        flags += [f"proxy-server=127.0.0.1:{proxy}", *(f"disable-{name}" for name in off)]
        return ["chromium", *(f"--{flag}" for flag in [*flags, *["no-sandbox"] * (os.geteuid() == 0)])]

    def address(profile):
        port, path = (profile / "DevToolsActivePort").read_text().split()
        return f"ws://127.0.0.1:{port}{path}"

    with _started(start, address) as channel:
        yield Chromium(channel)


@contextmanager
def firefox():
    def start(profile, proxy):
        preferences = dict.fromkeys(_FIREFOX_OFF.split(), False) | {"network.proxy.type": 1, "network.trr.mode": 5}
        preferences |= {"network.dns.disabled": True, "browser.startup.page": 0, "browser.region.network.url": ""}
        for scheme in ("http", "ssl", "socks"):
            preferences |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": proxy}
        lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items())
        (profile / "user.js").write_text("".join(lines))
        return ["firefox-esr", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]

    def address(profile):
        return f"ws://127.0.0.1:{json.loads((profile / 'WebDriverBiDiServer.json').read_text())['ws_port']}/session"

    with _started(start, address) as channel:
        yield Firefox(channel)


_FIREFOX_OFF = """
    app.normandy.enabled app.shield.optoutstudies.enabled app.update.auto app.update.enabled
    browser.newtabpage.enabled browser.newtab.preload browser.region.update.enabled browser.search.update
    browser.safebrowsing.blockedURIs.enabled browser.safebrowsing.downloads.enabled
    browser.safebrowsing.malware.enabled browser.safebrowsing.phishing.enabled browser.topsites.contile.enabled
    datareporting.healthreport.uploadEnabled datareporting.policy.dataSubmissionEnabled
    datareporting.usage.uploadEnabled dom.push.connection.enabled extensions.blocklist.enabled
    extensions.getAddons.cache.enabled extensions.systemAddon.update.enabled extensions.update.enabled
    media.gmp-manager.updateEnabled network.captive-portal-service.enabled network.connectivity-service.enabled
    network.prefetch-next network.proxy.allow_bypass network.proxy.failover_direct
    security.remote_settings.intermediates.enabled security.remote_settings.crlite_filters.enabled
    toolkit.telemetry.enabled toolkit.telemetry.unified
"""


@contextmanager
def _started(start, address):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        profile = Path(folder)
        process = subprocess.Popen(
            start(profile, dead.getsockname()[1]),
            env=os.environ | {"HOME": folder, "MOZ_CRASHREPORTER_DISABLE": "1"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            with eventually(
                lambda: connect(address(profile), max_size=None, proxy=None, ping_interval=None)
            ) as channel:
                yield channel
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
