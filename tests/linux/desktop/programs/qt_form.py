"""The form that every toolkit's tests drive: qt_form.py 5|6 [rows N | buttons N]"""
import importlib
import sys

VERSION, MODE, COUNT = (sys.argv[1:] + ["form", "0"])[:3]
core = importlib.import_module(f"PyQt{VERSION}.QtCore")
qt = importlib.import_module(f"PyQt{VERSION}.QtWidgets")

app = qt.QApplication(["form"])
window = qt.QMainWindow(windowTitle="Form")
status = qt.QLabel("Status: ready")


def say(text):
    status.setText(f"Status: {text}")


def box(*children, vertical=False):
    parent = qt.QWidget()
    layout = (qt.QVBoxLayout if vertical else qt.QHBoxLayout)(parent)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)
    return parent


def button(name, action=lambda: None):
    return qt.QPushButton(name, clicked=lambda _: action())


def labelled(name, widget):
    label = qt.QLabel(name)
    label.setBuddy(widget)
    return box(label, widget)


def scrolling(child):
    area = qt.QScrollArea(widgetResizable=True)
    area.setWidget(child)
    return area


def counter():
    clicks = iter(range(1, 10**9))
    return button("Count", lambda: say(f"count {next(clicks)}"))


def ask():
    dialog = qt.QDialog(window, windowTitle="Question")
    answer = qt.QLineEdit()
    qt.QVBoxLayout(dialog).addWidget(box(labelled("Answer", answer), button("OK", dialog.accept)))
    dialog.exec()
    say(f"answer {answer.text()}")
    dialog.deleteLater()


def form():
    window.menuBar().addMenu("File").addAction("Ping", lambda: say("pinged"))
    colour = qt.QComboBox()
    colour.addItems(["Red", "Green", "Blue"])
    colour.currentTextChanged.connect(lambda text: say(f"colour {text}"))
    locked = button("Locked", lambda: say("unlocked"))
    locked.setEnabled(False)
    tabs = qt.QTabWidget(maximumHeight=80)
    for title in ["One", "Two"]:
        tabs.addTab(button(f"On {title}", lambda title=title: say(f"page {title}")), title)
    items = [button(f"Item {n}", lambda n=n: say(f"item {n}")) for n in range(60)]
    return [
        labelled("Name", qt.QLineEdit(objectName="name-field")),
        labelled("Secret", qt.QLineEdit(echoMode=qt.QLineEdit.EchoMode.Password)),
        labelled("Notes", qt.QPlainTextEdit(maximumHeight=60)),
        labelled("Colour", colour),
        labelled("Volume", qt.QSlider(core.Qt.Orientation.Horizontal, maximum=100)),
        qt.QCheckBox("Agree"),
        box(
            counter(),
            locked,
            button("Unlock", lambda: core.QTimer.singleShot(300, lambda: locked.setEnabled(True))),
            button("Ask", ask),
        ),
        box(*[button("Same", lambda n=n: say(f"same {n}")) for n in range(6)]),
        tabs,
        scrolling(box(*items, vertical=True)),
    ]


def rows(count):
    view = qt.QListWidget(uniformItemSizes=True)
    view.addItems([f"Row {number}" for number in range(count)])
    view.currentRowChanged.connect(lambda row: say(f"row {row}"))
    return [counter(), view]


def buttons(count):
    lines = [range(first, min(first + 10, count)) for first in range(0, count, 10)]
    lines = [box(*[button(f"B{n}") for n in line]) for line in lines]
    return [counter(), scrolling(box(*lines, vertical=True))]


parts = form() if MODE == "form" else {"rows": rows, "buttons": buttons}[MODE](int(COUNT))
window.setCentralWidget(box(*parts, status, vertical=True))
window.resize(640, 720)
window.show()
app.exec()
