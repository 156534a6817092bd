"""A reader's terminal: a scratch folder, a gateway that was started there, and `skep` on PATH."""

import os
import re
import shutil
import signal
import subprocess

from gateway import ROOT, SKEP, Gateway

from .pages import ADDRESS

# A first build installs its tools.
BUILD_TIMEOUT = 600


class Terminal:
    def __init__(self, scratch):
        self.folder, self._state = scratch / "home", scratch / "environment"
        self.folder.mkdir()
        self._background = []

        # As for a new reader, the gateway finds no agents folder, and so makes one with the starters.
        self.gateway = Gateway(self.folder, agents=[])
        (self.folder / "agents").rmdir()
        (self.folder / "skep.toml").unlink()
        self.gateway.start()

        (scratch / "bin").mkdir()
        (scratch / "bin/skep").symlink_to(SKEP)
        # An HTTP error fails the command, and whatever host it names, curl reaches only this gateway.
        curlrc = (
            f'fail-with-body\nsilent\nshow-error\nnoproxy = "*"\nconnect-to = "::{self.gateway.address}"\n'
        )
        (scratch / ".curlrc").write_text(curlrc)
        compilers = subprocess.check_output(ROOT / "scripts/compilers", text=True).strip()
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(("SKEP", "OTEL_"))},
            "PATH": f"{scratch / 'bin'}:{os.environ['PATH']}:{compilers}",
            "PWD": str(self.folder),
            "UMASK": "022",
            "CURL_HOME": str(scratch),
            "SKEP_URL": self.gateway.url,
            "CARGO_TARGET_DIR": str(ROOT / "target/guests/projects"),
        }

    def run(self, command):
        """Gives its stdout. Variables, the working folder and the umask carry over to the next command."""
        script = f"umask $UMASK; trap 'UMASK=$(umask) env -0 >{self._state}' EXIT\n{command}"
        ran = subprocess.run(**self._shell(script), capture_output=True, text=True, timeout=BUILD_TIMEOUT)
        assert ran.returncode == 0, f"{command}\n{ran.stdout}{ran.stderr}"
        self.environment = dict(pair.split("=", 1) for pair in self._state.read_text().split("\0") if pair)
        return ran.stdout

    def start(self, command):
        """Leaves it running until the terminal closes."""
        command = re.sub(r"&\s*(#.*)?$", "", command)
        process = subprocess.Popen(**self._shell(command), stdout=subprocess.DEVNULL, start_new_session=True)
        self._background.append((command, process))

    def copy_from_checkout(self, path):
        shutil.copytree(ROOT / path, self.folder / path)

    def close(self):
        failed = [command for command, process in self._background if process.poll()]
        for _, process in self._background:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        self.gateway.kill()
        # pytest shows this only if the test failed.
        print(self.gateway.log[-4000:])
        assert not failed

    def _shell(self, script):
        script = ADDRESS.sub(self.gateway.address, script)
        return {
            "args": ["bash", "-aeu", "-o", "pipefail", "-c", script],
            "cwd": self.environment["PWD"],
            "env": self.environment,
            "stdin": subprocess.DEVNULL,
        }
