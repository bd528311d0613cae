"""What ordinary test suites expect of a machine."""
import multiprocessing
import socket
import threading
import unittest


class Guest(unittest.TestCase):
    def test_semaphore(self):
        self.assertTrue(multiprocessing.Lock().acquire(timeout=1))

    def test_loopback(self):
        with socket.create_server(("localhost", 0)) as server:
            threading.Thread(target=lambda: server.accept()[0].sendall(b"hello")).start()
            with socket.create_connection((socket.gethostname(), server.getsockname()[1])) as peer:
                self.assertEqual(peer.recv(5), b"hello")
