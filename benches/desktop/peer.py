"""Does each job that a line asks for with pyatspi or xa11y, and answers with the seconds it took."""
import sys
import time

PEER, PID = sys.argv[1], int(sys.argv[2])

if PEER == "pyatspi":
    import pyatspi

    app = next(app for app in pyatspi.Registry.getDesktop(0) if app.get_process_id() == PID)

    def tree(node=app):
        return node.getRole(), node.name, node.getState(), [tree(child) for child in node]

    def find(name):
        is_it = lambda node: node.getRole() == pyatspi.ROLE_PUSH_BUTTON and node.name == name
        assert len(pyatspi.findAllDescendants(app, is_it)) == 1

else:
    import xa11y

    app = xa11y.App.by_pid(PID)
    tree = app.tree

    def find(name):
        assert app.locator(f"button[name='{name}']").count() == 1

    def click(count):
        app.locator("button[name='Count']").press()
        app.locator(f"static_text[name='Status: count {count}']").wait_visible()

    def picture():
        assert xa11y.screenshot().to_png()


with open(f"{PEER}.jobs") as jobs, open(f"{PEER}.times", "w", buffering=1) as times:
    for line in jobs:
        job, *arguments = line.split()
        start = time.perf_counter()
        globals()[job](*arguments)
        print(time.perf_counter() - start, file=times)
