"""Answers with the name of whoever logged in. Listens on loopback, and ends by itself."""

import base64
import http.server
import os
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        given = self.headers.get("Authorization")
        body = base64.b64decode(given.split()[1]).split(b":")[0] if given else b""
        self.send_response(200 if given or self.path == "/stop" else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="x"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
        if self.path == "/stop":
            threading.Timer(0.2, os._exit, [0]).start()

    def log_message(self, *_):
        pass


http.server.ThreadingHTTPServer.request_queue_size = 64
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
with open(sys.argv[1], "w") as file:
    file.write(str(server.server_port))
threading.Timer(100, os._exit, [0]).start()
server.serve_forever()
