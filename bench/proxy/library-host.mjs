import { serve } from "@hono/node-server"
import { createApp } from "../../dist/src/library.js"

// Someone else's server, which mounts the library.

const [port, config] = process.argv.slice(2)

serve({ fetch: createApp({ config }).fetch, port: Number(port), hostname: "127.0.0.1" })
