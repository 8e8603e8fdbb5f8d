"""The servers of a test's own network. Each name that is looked up is added to the file `lookups`.

inside.test is at 10.0.0.5, loop.test at 127.0.0.1, and any other name under .test at 203.0.113.5.
turncoat.test is at the last when first asked for, and then at the first.

Ports 80 and 8080 serve the folder `www`, and 443 does so with TLS. Port 7000 echoes. Port 7001 sends
as many MiB as it is asked for, and 7002 resets after a word. Port 7003 adds all that it gets to the
file `received`.
"""

import functools, http.server, socket, socketserver, ssl, struct, threading

turns = iter(["203.0.113.5"])


class Names(socketserver.BaseRequestHandler):
    def handle(self):
        query, sender = self.request
        end, labels = 12, []
        while query[end]:
            labels.append(query[end + 1 : end + 1 + query[end]].decode())
            end += 1 + query[end]
        name, answer = ".".join(labels), b""
        if query[end + 2] == 1 and name.endswith(".test"):
            with open("lookups", "a") as lookups:
                print(name, file=lookups)
            address = {"inside.test": "10.0.0.5", "loop.test": "127.0.0.1"}.get(name, "203.0.113.5")
            address = next(turns, "10.0.0.5") if name == "turncoat.test" else address
            answer = b"\xc0\x0c" + struct.pack("!HHIH", 1, 1, 0, 4) + socket.inet_aton(address)
        head = query[:2] + struct.pack("!5H", 0x8180, 1, bool(answer), 0, 0)
        sender.sendto(head + query[12 : end + 5] + answer, self.client_address)


class Files(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def end_headers(self):
        self.send_header("Served-For", self.headers["Host"])
        self.send_header("Served-At", self.connection.getsockname()[0])
        super().end_headers()


class Bytes(socketserver.StreamRequestHandler):
    def handle(self):
        port = self.connection.getsockname()[1]
        if port == 7000:
            while received := self.connection.recv(1 << 16):
                self.connection.sendall(received)
        elif port == 7001:
            block = bytes(1 << 20)
            for _ in range(int(self.rfile.readline())):
                self.connection.sendall(block)
        elif port == 7002:
            self.connection.sendall(self.rfile.readline())
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        else:
            with open("received", "ab") as received:
                received.write(self.rfile.read())


class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 1024


files = functools.partial(Files, directory="www")
servers = [Server(("", port), files) for port in (443, 80, 8080)]
servers += [Server(("", port), Bytes) for port in (7000, 7001, 7002, 7003)]
servers += [socketserver.UDPServer(("203.0.113.53", 53), Names)]
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")
servers[0].socket = tls.wrap_socket(servers[0].socket, server_side=True)
for server in servers:
    threading.Thread(target=server.serve_forever).start()
print("ready", flush=True)
threading.Event().wait()
