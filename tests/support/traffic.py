"""Sends itself 3,000,000 bytes over TCP, for the tests that count them."""
import socket
import threading

server = socket.create_server(("127.0.0.1", 0))
client = socket.create_connection(server.getsockname())
peer = server.accept()[0]
threading.Thread(target=client.sendall, args=(bytes(3000000),)).start()
# The peek must not count as TCP bytes received, and neither must the UDP packets.
peer.recv(10, socket.MSG_PEEK)
peer.recv(3000000, socket.MSG_WAITALL)
for _ in range(100):
    socket.socket(type=socket.SOCK_DGRAM).sendto(bytes(1000), ("127.0.0.1", 9))
