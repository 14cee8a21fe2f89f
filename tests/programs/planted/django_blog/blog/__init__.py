"""A small Django blog. tests/planted.py runs it, with DATA_FOLDER set to a folder to write in."""
