"""A web site on the loopback address."""

import gzip
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HTML = """<html><head><meta charset="windows-1252"><script>hidden()</script></head>
<body><h1>Notes</h1><p>The café's max_size is 8.</p></body></html>"""
PAGES = {
    "/notes": ({"Content-Type": "text/html"}, HTML.encode("cp1252")),
    "/image": ({"Content-Type": "image/png"}, b"\x89PNG"),
    "/sheet": ({"Content-Type": "application/vnd.openxmlformats-officedocument"}, b"PK"),
    "/huge": ({"Content-Encoding": "gzip"}, gzip.compress(b"a" * 5_000_000)),
    "/loop": ({"Location": "/loop"}, b""),
}


@contextmanager
def site(host="127.0.0.1", tls=None):
    """Yields its URL and the paths that were asked for. `/to?URL` redirects."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            target = self.path.partition("/to?")[2]
            headers, body = PAGES.get(self.path, ({"Location": target} if target else {}, b""))
            self.send_response(302 if "Location" in headers else 200 if body else 404)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"{'https' if tls else 'http'}://{host}:{server.server_port}", asked
        server.shutdown()
