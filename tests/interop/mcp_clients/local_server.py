import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer


@contextmanager
def local_server(handler):
    """Serves on a free loopback port, and gives the URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
