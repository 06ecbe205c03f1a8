"""Shakes hands with each NAME:PORT on loopback, trusting SSL_CERT_FILE."""

import socket
import ssl
import sys

context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT  # The default from Python 3.13 on.
for server in sys.argv[1:]:
    name, port = server.split(":")
    with socket.create_connection(("127.0.0.1", int(port))) as connection:
        try:
            context.wrap_socket(connection, server_hostname=name).close()
            print("trusted")
        except ssl.SSLCertVerificationError as refusal:
            print(refusal.verify_message)
