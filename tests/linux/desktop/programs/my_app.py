#!/usr/bin/python3
"""The program of the examples in the docs. Save writes the name to the file `saved`."""
from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk

name, status = Gtk.Entry(), Gtk.Label()
save = Gtk.Button(label="Save")
save.connect("clicked", lambda _: (Path("saved").write_text(name.get_text()), status.set_text("Saved")))
box = Gtk.Box()
for child in [Gtk.Label(label="Name", mnemonic_widget=name), name, save, status]:
    box.add(child)
Gtk.Window(child=box).show_all()
Gtk.main()
