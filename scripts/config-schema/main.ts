import { execSync } from "node:child_process"
import { writeFileSync } from "node:fs"
import { buildSchema } from "./build.js"

// Writes dragoman.schema.json, from src/config/schema/ and the manual's tables.

writeFileSync("dragoman.schema.json", JSON.stringify(buildSchema()))
execSync("npx biome format --write dragoman.schema.json", { stdio: "inherit" })
