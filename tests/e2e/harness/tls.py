"""Certificates for the tests' own servers."""

import subprocess


def self_signed(folder, name="IP:127.0.0.1", stem="cert"):
    """A certificate that is its own authority, and its key: two paths in `folder`."""
    cert, key = folder / f"{stem}.pem", folder / f"{stem}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt group:P-256 -nodes -subj".split()
    command += [f"/CN={stem}", "-addext", f"subjectAltName={name}", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key
