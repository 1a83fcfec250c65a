"""`mock_openai.py`, in a process of its own."""

import subprocess
import sys
from pathlib import Path

import httpx


class Mock:
    def __init__(self, *flags):
        self.url = None
        self.start(*flags)

    def start(self, *flags):
        """Started again, it keeps its port."""
        port = ["--port", str(httpx.URL(self.url).port)] if self.url else []
        command = [sys.executable, Path(__file__).with_name("mock_openai.py"), *port, *map(str, flags)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.url = self._process.stdout.readline().strip()

    @property
    def model(self):
        return ["model=openai-compatible", "model.name=mock", f"model.base_url={self.url}"]

    @property
    def stats(self):
        return httpx.get(self.url.replace("/v1", "/stats"), trust_env=False).json()

    def close(self):
        self._process.kill()
        self._process.wait()
        self._process.stdout.close()
