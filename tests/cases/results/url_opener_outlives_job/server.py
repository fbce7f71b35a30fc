"""Runs a command beside a server on loopback that wants a password."""

import http.server
import os
import subprocess
import sys
import threading


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["Authorization"] else 401)
        self.send_header("WWW-Authenticate", 'Basic realm="test"')
        self.end_headers()
        self.wfile.write(b"inside")

    def log_message(self, *_):
        pass


server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
own = {"ADDRESS": f"http://127.0.0.1:{server.server_port}/", "no_proxy": "127.0.0.1"}
sys.exit(subprocess.call(sys.argv[1:], env=os.environ | own))
