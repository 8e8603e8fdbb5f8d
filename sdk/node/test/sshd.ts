// A real sshd on the loopback interface, whose sessions start in the temporary home directory.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";

import { homeDirectory, temporaryDirectory, waitUntil } from "./support.ts";

const SSHD = "/usr/sbin/sshd";
/** As root, sshd requires /run/sshd. This prefix creates it on a tmpfs in a private mount namespace. */
const WITH_PRIVATE_RUN = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o mode=755 run /run; mkdir /run/sshd; exec "$@"', "-"];

export const shouldSkipWithoutSshd = !existsSync(SSHD) && process.env.CI !== "true";

/** Returns the path of a config file for `ssh -F`, in which the server is the host `builder`. */
export async function startSshd(t: TestContext) {
  const port = await findFreePort();
  const keyPath = join(temporaryDirectory, "key");
  const knownHostsPath = join(temporaryDirectory, "known_hosts");
  const clientConfigPath = join(temporaryDirectory, "ssh_config");
  const serverConfigPath = join(temporaryDirectory, "sshd_config");

  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", keyPath]);
  writeFileSync(knownHostsPath, `[127.0.0.1]:${port} ${readFileSync(`${keyPath}.pub`, "utf8")}`);
  const clientConfig = [
    "Host builder",
    "HostName 127.0.0.1",
    `Port ${port}`,
    `IdentityFile ${keyPath}`,
    `UserKnownHostsFile ${knownHostsPath}`,
    "BatchMode yes",
  ];
  writeFileSync(clientConfigPath, clientConfig.join("\n"));
  const serverConfig = [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${keyPath}`,
    `AuthorizedKeysFile ${keyPath}.pub`,
    "StrictModes no",
    "PidFile none",
    `SetEnv HOME=${homeDirectory}`,
    `ForceCommand cd; PATH=${temporaryDirectory}/bin:$PATH; eval "exec $SSH_ORIGINAL_COMMAND"`,
  ];
  writeFileSync(serverConfigPath, serverConfig.join("\n"));

  const [program, ...args] = [...(userInfo().uid === 0 ? WITH_PRIVATE_RUN : []), SSHD, "-D", "-f", serverConfigPath];
  const sshd = spawn(program, args, { stdio: "inherit" });
  t.after(() => sshd.kill());
  await waitUntil("sshd is listening", () => isListening(port));
  return clientConfigPath;
}

async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  server.close();
  return port;
}

async function isListening(port: number) {
  const socket = connect(port, "127.0.0.1");
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
