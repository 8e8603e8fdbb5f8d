import java.awt.GridLayout;
import javax.swing.*;

/** A Swing window for the Access Bridge to read. */
public class Form {
    public static void main(String[] arguments) {
        SwingUtilities.invokeLater(() -> {
            var frame = new JFrame("Form");
            var caption = new JLabel("Name");
            var field = new JTextField();
            caption.setLabelFor(field);
            var subscribe = new JCheckBox("Subscribe");
            var colour = new JComboBox<>(new String[] {"Red", "Green"});
            var status = new JLabel("new");
            var save = new JButton("Save");
            save.addActionListener(event ->
                status.setText(field.getText() + " " + subscribe.isSelected() + " " + colour.getSelectedItem()));
            var ask = new JButton("Ask");
            ask.addActionListener(event -> {
                JOptionPane.showMessageDialog(frame, "Sure?", "Question", JOptionPane.PLAIN_MESSAGE);
                status.setText("answered");
            });
            frame.setLayout(new GridLayout(0, 1));
            for (var part : new JComponent[] {caption, field, subscribe, colour, new JSlider(0, 10, 7), save, ask, status}) {
                frame.add(part);
            }
            frame.setSize(400, 400);
            frame.setVisible(true);
        });
    }
}
