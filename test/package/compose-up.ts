import { once } from "node:events"
import { readFileSync, writeFileSync } from "node:fs"
import { createServer } from "node:http"
import { join } from "node:path"
import { parse } from "yaml"
import { LocalPostgres, PASSWORD, query } from "../support/postgres.js"
import { Program, ROOT } from "../support/processes.js"

// Runs deploy/compose.yaml on an image that dockerfile.ts built, takes the manual's steps, and prints what it saw as
// JSON. It is a program of its own because it needs a network namespace, and the build needs the network.
// Usage: compose-up.ts IMAGE_AS_JSON FOLDER_OF_NODE

const [image, nodeFolder] = [JSON.parse(process.argv[2]), process.argv[3]]
const DOT_ENV = {
  POSTGRES_PASSWORD: PASSWORD,
  DRAGOMAN_API_KEY: "admin-key",
  ANTHROPIC_API_KEY: "provider-key",
}
const read = (name) => readFileSync(join(ROOT, "deploy", name), "utf8")
const { services } = parse(read("compose.yaml").replace(/\$\{(\w+)[^}]*\}/g, (_, name) => DOT_ENV[name]))

/** Creates what the PostgreSQL image makes of its variables. Returns the address that stands for the service's. */
async function createDatabase(server: LocalPostgres, { POSTGRES_USER, POSTGRES_PASSWORD, POSTGRES_DB }) {
  const url = await server.createDatabase()
  await query(url, async (sql) => {
    await sql.unsafe(`ALTER ROLE ${POSTGRES_USER} PASSWORD '${POSTGRES_PASSWORD}'`)
    await sql`CREATE DATABASE ${sql(POSTGRES_DB)}`
  })
  return new URL(url).host
}

const provider = createServer(({ headers }, response) => {
  const content = [{ type: "text", text: `Got ${headers["x-api-key"]}` }]
  const usage = { input_tokens: 3, output_tokens: 2 }
  response.end(JSON.stringify({ type: "message", content, stop_reason: "end_turn", usage }))
})
await once(provider.listen(0, "127.0.0.1"), "listening")
// The file ends in the provider's table.
const [source, target] = services.dragoman.volumes[0].split(":")
const baseUrl = `base_url = "http://127.0.0.1:${provider.address().port}"\n`
writeFileSync(join(image.root, target), read(source) + baseUrl)

const database = await new LocalPostgres().start()
const programs: Program[] = []
try {
  const host = await createDatabase(database, services.postgres.environment)
  const env = {
    ...image.env,
    ...DOT_ENV,
    DATABASE_URL: services.dragoman.environment.DATABASE_URL.replace("@postgres:5432/", `@${host}/`),
    PATH: `${image.root}/usr/local/bin:${nodeFolder}`,
  }
  const url = `http://127.0.0.1:${services.dragoman.ports[0].split(":").at(-1)}`
  function exec([command, ...args]: string[]): Program {
    programs.push(new Program(command, args, env, join(image.root, image.workdir)))
    return programs.at(-1)
  }
  async function up(): Promise<Program> {
    const server = exec([...image.entrypoint, ...image.cmd])
    await server.answering(`${url}/ready`)
    return server
  }

  const first = await up()
  const healthy = await exec(image.healthcheck).exited
  const adding = exec(["dragoman", "keys", "add", "ana", "--dollars-per-month", "50"])
  await adding.exited
  const stopped = await first.stop()

  await up()
  const reply = await fetch(`${url}/v1/messages`, {
    method: "POST",
    headers: { "x-api-key": adding.output.trim().split("\n").at(-1) },
    body: JSON.stringify({
      model: "anthropic/claude-haiku-4-5",
      max_tokens: 9,
      messages: [{ role: "user", content: "Hi" }],
    }),
  })
  const answer = await reply.json()
  await database.stop()
  console.log(
    JSON.stringify({ healthy, stopped, answer, withoutDatabase: await exec(image.healthcheck).exited }),
  )
} finally {
  await Promise.all([database.stop(), ...programs.map((program) => program.stop("SIGKILL"))])
  provider.close().closeAllConnections()
}
