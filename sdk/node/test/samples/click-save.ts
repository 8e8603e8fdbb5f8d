import { Desktop } from "belljar";

await using desktop = await Desktop.create({ runtime: "sandbox" });
const app = await desktop.launch({ executable: "./build/my-app" });
const main = app.window();
await main.getByRole("button", { name: "Save" }).click();
