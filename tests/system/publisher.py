"""A client's metadata document, served over TLS on loopback."""

import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def published_document(certificate, key):
    """Yields its address, which is also the client's id."""

    class Publisher(BaseHTTPRequestHandler):
        def do_GET(self):
            document = {"client_id": url, "client_name": "Shop Helper", "redirect_uris": ["http://127.0.0.1/callback"]}
            self.send_response(200)
            self.send_header("content-length", str(len(json.dumps(document))))
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, *arguments):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        url = f"https://127.0.0.1:{server.server_port}/client.json"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()
