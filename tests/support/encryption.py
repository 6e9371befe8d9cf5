"""Encrypts files with the real sops, for a key that is made for the test."""

import re
import subprocess

from fleettree import programs


def encrypter(key, monkeypatch):
    """Returns a function that writes a text to a file, encrypted."""
    subprocess.run([programs.find("age-keygen"), "-o", key], check=True, capture_output=True)
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(key))
    recipient = re.search(r"age1\w+", key.read_text())[0]

    def encrypt(file, text, *flags):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        command = [programs.find("sops"), "--encrypt", "--in-place", f"--age={recipient}", *flags, file]
        subprocess.run(command, check=True, capture_output=True)

    return encrypt
