import { spawn } from "node:child_process"

// Runs llama-server, and ends it when Dragoman ends. After a `kill -9` Dragoman cannot do that itself, but
// this process sees its IPC channel close.

const [command = "", ...args] = process.argv.slice(2)
const program = spawn(command, args, {
  stdio: ["ignore", "ignore", "inherit"],
  detached: process.platform !== "win32",
})

program.on("error", (error) => {
  console.error(`error: cannot run ${command} (${error.message}); install llama.cpp, or set server_path`)
  process.exit(1)
})
program.on("exit", (code, signal) => {
  // A crash leaves no word in the server's log, and may leave its last line unfinished.
  if (signal && process.connected) console.error(`\nerror: llama-server was ended by ${signal}`)
  process.exit(code ?? 1)
})
process.on("disconnect", () => program.kill("SIGKILL"))
if (!process.connected) program.kill("SIGKILL")
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {})
