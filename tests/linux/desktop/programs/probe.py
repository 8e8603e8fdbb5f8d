"""A GTK 3 program that says, in its title, which raw input it has received."""
import gi

gi.require_version("Gtk", "3.0")
gi.require_version("Gdk", "3.0")
from gi.repository import Gdk, GLib, Gtk

window = Gtk.Window(title="Probe", default_width=600, default_height=500)
window.connect("destroy", Gtk.main_quit)
say = window.set_title
pad = Gtk.DrawingArea(vexpand=True)
pad.get_accessible().set_name("Pad")
pad.get_accessible().set_accessible_id("pad")
pad.add_events(Gdk.EventMask.ALL_EVENTS_MASK & ~Gdk.EventMask.POINTER_MOTION_HINT_MASK)
pressures = []


def on_event(_, event):
    source = event.get_source_device() and event.get_source_device().get_source()
    if source == Gdk.InputSource.PEN:
        if event.type in (Gdk.EventType.BUTTON_PRESS, Gdk.EventType.MOTION_NOTIFY):
            pressures.append(round(event.get_axis(Gdk.AxisUse.PRESSURE)[1], 1))
        elif event.type == Gdk.EventType.BUTTON_RELEASE:
            say(f"pen {[pressure for pressure in pressures if pressure]}")
    elif event.type == Gdk.EventType.TOUCH_BEGIN:
        say(f"touch {round(event.touch.x)},{round(event.touch.y)}")
    elif event.type in (Gdk.EventType.BUTTON_PRESS, Gdk.EventType._2BUTTON_PRESS):
        count = 1 if event.type == Gdk.EventType.BUTTON_PRESS else 2
        held = Gtk.accelerator_name(0, event.button.state & Gtk.accelerator_get_default_mod_mask())
        say(f"button {event.button.button} x{count} {held}")
    elif event.type == Gdk.EventType.SCROLL and event.scroll.direction != Gdk.ScrollDirection.SMOOTH:
        say(f"wheel {event.scroll.direction.value_nick}")
    elif event.type == Gdk.EventType.ENTER_NOTIFY and window.get_title() == "Probe":
        say("hover")


pad.connect("event", on_event)
zoom, hold = Gtk.GestureZoom.new(pad), Gtk.GestureLongPress(widget=pad, touch_only=True)
zoom.connect("scale-changed", lambda _, scale: say(f"zoom {scale:.1f}"))
hold.connect("pressed", lambda *_: say("held"))

source, target = Gtk.Button(label="Source"), Gtk.Label(label="Target")
source.connect("clicked", lambda _: say("pressed"))
source.drag_source_set(Gdk.ModifierType.BUTTON1_MASK, [], Gdk.DragAction.COPY)
source.drag_source_add_text_targets()
source.connect("drag-data-get", lambda _, __, data, *___: data.set_text("cargo", -1))
target.drag_dest_set(Gtk.DestDefaults.ALL, [], Gdk.DragAction.COPY)
target.drag_dest_add_text_targets()
target.connect("drag-data-received", lambda _, __, x, y, data, *___: say(f"dropped {data.get_text()}"))

runner, start, track = Gtk.Button(label="Runner"), Gtk.Button(label="Start"), Gtk.Fixed()
track.put(runner, 0, 0)
places = iter(range(2, 402, 2))
runner.connect("clicked", lambda _: say(f"caught at {track.child_get_property(runner, 'x')}"))


def advance():
    place = next(places, None)
    return place and not track.move(runner, place, 0)


start.connect("clicked", lambda _: GLib.timeout_add(4, advance))
row, column = Gtk.Box(homogeneous=True), Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
for parent, children in [(row, [source, start, target]), (column, [pad, row, track]), (window, [column])]:
    for child in children:
        parent.add(child)
window.show_all()
Gtk.main()
