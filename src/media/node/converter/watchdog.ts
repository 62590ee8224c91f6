const TICK_MS = 20

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

/** Ends this process when it takes too much memory, or the server has gone. A job may block the main thread meanwhile. */
export function watchProcess(megabytes: number): void {
  const server = process.ppid
  setInterval(() => {
    if (process.memoryUsage.rss() > megabytes * 2 ** 20 || !isRunning(server))
      process.kill(process.pid, "SIGKILL")
  }, TICK_MS)
}
