"""A GTK 3 program that answers no pings, and works for a second after the first character."""
import time

import gi

gi.require_version("Gtk", "3.0")
gi.require_version("Gdk", "3.0")
from gi.repository import Gdk, Gtk


def on_change(field):
    end = time.monotonic() + 1
    while field.get_text_length() == 1 and time.monotonic() < end:
        pass


window, field = Gtk.Window(title="Laggard"), Gtk.Entry()
field.connect("changed", on_change)
window.add(field)
window.realize()
Gdk.property_delete(window.get_window(), Gdk.Atom.intern("WM_PROTOCOLS", False))
window.show_all()
Gtk.main()
