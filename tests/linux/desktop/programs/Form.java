import java.awt.Component;
import java.util.stream.IntStream;
import javax.swing.*;

/** The form that every toolkit's tests drive: Form [rows N] */
public class Form {
    final JFrame window = new JFrame("Form");
    final JLabel status = new JLabel("Status: ready");
    int clicks;

    public static void main(String[] arguments) {
        SwingUtilities.invokeLater(() -> new Form().show(arguments));
    }

    void show(String[] arguments) {
        Box parts = arguments.length == 0 ? form() : rows(Integer.parseInt(arguments[1]));
        window.add(parts);
        window.add(status, "South");
        window.setDefaultCloseOperation(JFrame.EXIT_ON_CLOSE);
        window.setSize(640, 720);
        window.setVisible(true);
    }

    void say(String text) {
        status.setText("Status: " + text);
    }

    static Box box(int axis, Component... children) {
        Box parent = new Box(axis);
        for (Component child : children) parent.add(child);
        return parent;
    }

    static JButton button(String name, Runnable action) {
        JButton button = new JButton(name);
        button.addActionListener(event -> action.run());
        return button;
    }

    static Box labelled(String name, JComponent field) {
        JLabel label = new JLabel(name);
        label.setLabelFor(field);
        return box(BoxLayout.X_AXIS, label, field);
    }

    Box buttons(int axis, int count, boolean areSame) {
        return box(axis, IntStream.range(0, count)
            .mapToObj(n -> button(areSame ? "Same" : "Item " + n, () -> say((areSame ? "same " : "item ") + n)))
            .toArray(Component[]::new));
    }

    JButton counter() {
        return button("Count", () -> say("count " + ++clicks));
    }

    void ask() {
        JDialog dialog = new JDialog(window, "Question", true);
        JTextField answer = new JTextField(12);
        dialog.add(box(BoxLayout.X_AXIS, labelled("Answer", answer), button("OK", dialog::dispose)));
        dialog.pack();
        dialog.setVisible(true);
        say("answer " + answer.getText());
    }

    Box form() {
        JMenu file = new JMenu("File");
        file.add("Ping").addActionListener(event -> say("pinged"));
        window.setJMenuBar(new JMenuBar());
        window.getJMenuBar().add(file);
        JComboBox<String> colour = new JComboBox<>(new String[] {"Red", "Green", "Blue"});
        colour.addActionListener(event -> say("colour " + colour.getSelectedItem()));
        JButton locked = button("Locked", () -> say("unlocked"));
        locked.setEnabled(false);
        Timer unlock = new Timer(300, event -> locked.setEnabled(true));
        JTabbedPane tabs = new JTabbedPane();
        for (String title : new String[] {"One", "Two"}) {
            tabs.add(title, button("On " + title, () -> say("page " + title)));
        }
        JScrollPane items = new JScrollPane(buttons(BoxLayout.Y_AXIS, 60, false));
        items.setPreferredSize(new java.awt.Dimension(600, 250));
        return box(
            BoxLayout.Y_AXIS,
            labelled("Name", new JTextField()),
            labelled("Secret", new JPasswordField()),
            labelled("Notes", new JTextArea(3, 20)),
            labelled("Colour", colour),
            labelled("Volume", new JSlider(0, 100, 0)),
            new JCheckBox("Agree"),
            box(BoxLayout.X_AXIS, counter(), locked, button("Unlock", unlock::start), button("Ask", this::ask)),
            buttons(BoxLayout.X_AXIS, 6, true),
            tabs,
            items);
    }

    Box rows(int count) {
        JList<String> list = new JList<>(IntStream.range(0, count).mapToObj(n -> "Row " + n).toArray(String[]::new));
        list.setPrototypeCellValue("Row 000000");
        list.addListSelectionListener(event -> say("row " + list.getSelectedIndex()));
        return box(BoxLayout.Y_AXIS, counter(), new JScrollPane(list));
    }
}
