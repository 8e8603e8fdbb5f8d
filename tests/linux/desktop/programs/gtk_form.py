"""The form that every toolkit's tests drive: gtk_form.py 3|4 [rows N | buttons N | grid N | crowd N | pins N]"""
import sys

import gi

VERSION, MODE, COUNT = (sys.argv[1:] + ["form", "0"])[:3]
gi.require_version("Gtk", VERSION + ".0")
from gi.repository import GLib, Gtk

IS_4 = VERSION == "4"
GLib.set_prgname("form")
loop = GLib.MainLoop()
status = Gtk.Label(label="Status: ready")


def say(text):
    status.set_text(f"Status: {text}")


def holding(parent, child):
    (parent.set_child if IS_4 else parent.add)(child)
    return parent


def box(*children, vertical=False):
    parent = Gtk.Box(orientation=int(vertical), spacing=4)
    for child in children:
        (parent.append if IS_4 else parent.add)(child)
    return parent


def button(name, action=lambda: None):
    widget = Gtk.Button(label=name)
    widget.connect("clicked", lambda _: action())
    return widget


def labelled(name, widget):
    label = Gtk.Label(label=name)
    label.set_mnemonic_widget(widget)
    widget.set_hexpand(True)
    return box(label, widget)


def scrolling(child):
    return holding(Gtk.ScrolledWindow(vexpand=True), child)


def show(window):
    window.present() if IS_4 else window.show_all()


def counter():
    clicks = iter(range(1, 10**9))
    return button("Count", lambda: say(f"count {next(clicks)}"))


def ask():
    dialog = Gtk.Dialog(title="Question", transient_for=window, modal=True)
    answer = Gtk.Entry()
    area = dialog.get_content_area()
    (area.append if IS_4 else area.add)(labelled("Answer", answer))
    dialog.add_button("OK", Gtk.ResponseType.OK)
    dialog.connect("response", lambda *_: (say(f"answer {answer.get_text()}"), dialog.destroy()))
    show(dialog)
    if not IS_4:
        dialog.run()


def menu():
    if IS_4:
        popover = Gtk.Popover()
        popover.set_child(button("Ping", lambda: (say("pinged"), popover.popdown())))
        return box(Gtk.MenuButton(label="File", popover=popover))
    ping = Gtk.MenuItem(label="Ping")
    ping.connect("activate", lambda _: say("pinged"))
    return holding(Gtk.MenuBar(), Gtk.MenuItem(label="File", submenu=holding(Gtk.Menu(), ping)))


def choice(options):
    if IS_4:
        widget = Gtk.DropDown.new_from_strings(options)
        widget.connect("notify::selected", lambda *_: say(f"colour {options[widget.get_selected()]}"))
        return widget
    widget = Gtk.ComboBoxText()
    for option in options:
        widget.append_text(option)
    widget.set_active(0)
    widget.connect("changed", lambda _: say(f"colour {widget.get_active_text()}"))
    return widget


def form():
    name = Gtk.Entry()
    if not IS_4:
        name.get_accessible().set_accessible_id("name-field")
    locked = button("Locked", lambda: say("unlocked"))
    locked.set_sensitive(False)
    tabs = Gtk.Notebook()
    for title in ["One", "Two"]:
        page = button(f"On {title}", lambda title=title: say(f"page {title}"))
        tabs.append_page(page, Gtk.Label(label=title))
    items = [button(f"Item {n}", lambda n=n: say(f"item {n}")) for n in range(60)]
    return [
        menu(),
        labelled("Name", name),
        labelled("Secret", Gtk.PasswordEntry() if IS_4 else Gtk.Entry(visibility=False)),
        labelled("Notes", Gtk.TextView(height_request=60)),
        labelled("Colour", choice(["Red", "Green", "Blue"])),
        labelled("Volume", Gtk.Scale.new_with_range(Gtk.Orientation.HORIZONTAL, 0, 100, 1)),
        Gtk.CheckButton(label="Agree"),
        box(
            counter(),
            locked,
            button("Unlock", lambda: GLib.timeout_add(300, locked.set_sensitive, True)),
            button("Ask", ask),
        ),
        box(*[button("Same", lambda n=n: say(f"same {n}")) for n in range(6)]),
        tabs,
        scrolling(box(*items, vertical=True)),
    ]


def recycled_rows(count):
    factory = Gtk.SignalListItemFactory()
    factory.connect("setup", lambda _, row: row.set_child(Gtk.Label()))
    factory.connect("bind", lambda _, row: row.get_child().set_text(row.get_item().get_string()))
    model = Gtk.SingleSelection(model=Gtk.StringList.new([f"Row {n}" for n in range(count)]))
    model.connect("notify::selected", lambda *_: say(f"row {model.get_selected()}"))
    return [counter(), scrolling(Gtk.ListView(model=model, factory=factory))]


def rows(count):
    if IS_4:
        return recycled_rows(count)
    store = Gtk.ListStore(str)
    for number in range(count):
        store.insert_with_valuesv(-1, [0], [f"Row {number}"])
    view = Gtk.TreeView(model=store, headers_visible=False)
    column = Gtk.TreeViewColumn("Rows", Gtk.CellRendererText(), text=0)
    column.set_sizing(Gtk.TreeViewColumnSizing.FIXED)
    view.append_column(column)
    view.set_fixed_height_mode(True)
    view.connect("cursor-changed", lambda _: say(f"row {view.get_cursor()[0]}"))
    return [counter(), scrolling(view)]


def buttons(count):
    lines = [range(first, min(first + 10, count)) for first in range(0, count, 10)]
    lines = [box(*[button(f"B{n}") for n in line]) for line in lines]
    return [counter(), scrolling(box(*lines, vertical=True))]


def grid(count):
    grid = Gtk.Grid()
    for n in range(count):
        grid.attach(button(f"B{n}", lambda n=n: say(f"b {n}")), n % 10, n // 10, 1, 1)
    return [counter(), scrolling(grid)]


def crowd(count):
    members = [button(f"B{n}") for n in range(count)]
    column = box(*members, vertical=True)
    changes = {
        "Rename": lambda: members[1].set_label("Renamed"),
        "Reorder": lambda: column.reorder_child(members[-1], 0),
        "Replace": lambda: (column.remove(members[2]), holding(column, button("New")).show_all()),
    }
    controls = [button(name, lambda name=name: (changes[name](), say(name))) for name in changes]
    return [box(*controls), scrolling(column)]


def pins(count):
    return [labelled(f"PIN {n}", Gtk.Entry(visibility=False)) for n in range(count)]


window = Gtk.Window(title="Form", default_width=640, default_height=720)
parts = form() if MODE == "form" else globals()[MODE](int(COUNT))
holding(window, box(*parts, status, vertical=True))
window.connect("close-request" if IS_4 else "destroy", lambda _: loop.quit())
show(window)
loop.run()
