"""The code that suite.py tests."""
import hashlib
import json
import sqlite3


def connect():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE users (name TEXT, digest BLOB, profile TEXT)")
    return database


def add_user(database, name, password):
    digest = hashlib.pbkdf2_hmac("sha256", password.encode(), name.encode(), 20_000)  # planted
    database.execute("INSERT INTO users VALUES (?, ?, ?)", (name, digest, json.dumps({})))


def set_profile(database, name, **profile):
    database.execute("UPDATE users SET profile = ? WHERE name = ?", (json.dumps(profile), name))


def profile_of(database, name):
    (text,) = database.execute("SELECT profile FROM users WHERE name = ?", (name,)).fetchone()
    return json.loads(text)
