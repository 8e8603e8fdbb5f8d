//! Automates a GTK program on a private desktop, and saves a screenshot of it.
//!
//! ```text
//! sudo apt install xvfb dbus-daemon at-spi2-core gtk-3-examples
//! cargo build && cargo run --example desktop
//! ```

use belljar::desktop::{Desktop, Filter, Role, Runtime, States, expect};

pub(crate) fn main() -> Result<(), Box<dyn std::error::Error>> {
    let desktop = Desktop::create(Runtime::Sandbox)?;
    let app = desktop.launch("gtk3-widget-factory")?;
    let window = app.window();

    let field = window.get_by_role(Role::Textbox).filter(!Filter::Is(States::DISABLED)).first();
    field.fill("Hello from a box")?;
    expect(&field).to_have_value("Hello from a box")?;
    window.get_by_role(Role::Radio).named("Page 2").click()?;
    expect(&window.get_by_role(Role::Button).named("Inform")).to_be_visible()?;

    let screenshot_path = std::env::temp_dir().join("belljar-example.png");
    window.screenshot()?.save(&screenshot_path)?;
    println!("{}saved {}", window.outline(Some(1000))?, screenshot_path.display());
    Ok(desktop.dispose()?)
}
