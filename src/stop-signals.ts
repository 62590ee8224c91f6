/**
 * The signals by which a user or a system asks the server to stop. SIGHUP is a terminal that closes, and SIGBREAK is
 * Ctrl-Break on Windows. A terminal sends its signals to the server's child processes too, which must ignore them.
 */
export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"] as const
